#include "cli/sinks.h"

#include <iostream>

#include "base/check.h"
#include "cli/npz.h"
#include "cli/usage.h"
#include "cli/values.h"

namespace weir::cli {
namespace {

/// A line for each step and output.
class TextSink : public Sink {
 public:
  void write(const TensorMap& outputs) override {
    const int64_t steps = outputs.begin()->second.shape()[0];
    for (int64_t index = 0; index < steps; ++index, ++step_) {
      for (const auto& [name, rows] : outputs) {
        const Tensor row = rows.row(index).dense();
        std::cout << step_ << '\t' << name << '\t';
        for (int64_t i = 0; i < row.size(); ++i) std::cout << (i > 0 ? " " : "") << element_text(row, i);
        std::cout << '\n';
      }
    }
    check(!std::cout.flush().fail(), "cannot write to standard output");
  }

 private:
  int64_t step_ = 0;
};

class NpzSink : public Sink {
 public:
  explicit NpzSink(const std::string& path) : writer_(path) {}

  void write(const TensorMap& outputs) override {
    for (const auto& [name, rows] : outputs) writer_.append(name, rows);
  }
  void commit() override { writer_.commit(); }

 private:
  NpzWriter writer_;
};

class NpySink : public Sink {
 public:
  explicit NpySink(const std::string& path) : writer_(path) {}

  void write(const TensorMap& outputs) override { writer_.append(outputs.begin()->second); }
  void commit() override { writer_.finish().commit(); }

 private:
  NpyWriter writer_;
};

class AudioSink : public Sink {
 public:
  AudioSink(const std::string& path, const AudioWindows& input)
      : input_(input), writer_(path, input.reader()) {}

  void write(const TensorMap& outputs) override {
    const auto& [name, blocks] = *outputs.begin();
    const int channels = input_.reader().format().channels;
    const int64_t size = blocks.size() / blocks.shape()[0] / channels;
    if (!sum_) {
      check(size >= input_.hop() && size <= input_.window(),
            "output '{}' has {} values a step, but audio needs between the hop ({}) and the window ({}): "
            "write a .npz file instead",
            name, size, input_.hop(), input_.window());
      sum_.emplace(size, input_.hop(), channels);
    }
    check(size == sum_->delay() + input_.hop(), "output '{}' changes size from step to step", name);
    writer_.write(sum_->add(blocks));
  }
  void commit() override { writer_.commit(); }
  int64_t tail() const override { return sum_ ? sum_->delay() : 0; }

 private:
  const AudioWindows& input_;
  AudioWriter writer_;
  std::optional<OverlapAdd> sum_;
};

}  // namespace

std::unique_ptr<Sink> open_sink(const std::string& path, const Model& model, const Feeds& feeds) {
  check(!model.outputs().empty(), "the model has no output: name a tensor with --fetch");
  if (path.empty()) return std::make_unique<TextSink>();
  const std::string extension = lower_case_extension(path);
  if (extension == ".npz") return std::make_unique<NpzSink>(path);
  check_usage(extension == ".npy" || AudioWriter::knows_extension(path),
              "cannot tell what to write to '{}': end its name in .npz, .npy, .wav or .flac", path);
  std::vector<std::string> names;
  for (const Port& output : model.outputs()) names.push_back(output.name);
  check_usage(names.size() == 1, "'{}' holds one output: choose with --fetch among {}", path, names);
  if (extension == ".npy") return std::make_unique<NpySink>(path);
  check_usage(feeds.audio() != nullptr, "audio output needs an audio input, to take its rate from");
  return std::make_unique<AudioSink>(path, *feeds.audio());
}

}  // namespace weir::cli
