// Flags: "streams" steps 64 streams together. "hour" takes an hour's steps of 32 ms in one call.

#include "bench/runners/harness.h"
#include "cli/stream_group.h"
#include "cli/values.h"

namespace weir::bench {
namespace {

class OneStream : public Engine {
 public:
  explicit OneStream(const cli::RecordedCase& recorded)
      : initial_state_(recorded.initial_state),
        stream_(load(recorded.model, recorded.options)),
        outputs_(stream_.model().outputs().size()) {
    for (const cli::RecordedCase::Step& step : recorded.steps) {
      std::vector<Tensor>& inputs = inputs_.emplace_back();
      for (const Port& port : stream_.model().inputs()) inputs.push_back(step.inputs.at(port.name));
    }
  }

  void restart() override { restart(stream_); }
  void step(size_t index) override { stream_.step(inputs_[index], outputs_); }
  TensorMap outputs() override { return named(outputs_); }

 protected:
  void restart(Stream& stream) const {
    for (const auto& [name, value] : initial_state_) stream.set_state(name, value);
  }

  TensorMap named(std::span<const Tensor> outputs, std::optional<int64_t> row = {}) const {
    TensorMap results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      results[stream_.model().outputs()[i].name] = row ? outputs[i].row(*row) : outputs[i];
    }
    return results;
  }

  TensorMap initial_state_;
  Stream stream_;
  std::vector<std::vector<Tensor>> inputs_;
  std::vector<Tensor> outputs_;
};

class ManyStreams : public OneStream {
 public:
  explicit ManyStreams(const cli::RecordedCase& recorded) : OneStream(recorded), group_(clones(), inputs_) {}

  void restart() override {
    for (Stream& stream : group_.streams()) OneStream::restart(stream);
  }
  void step(size_t index) override { group_.step(index); }
  /// A different stream is checked at each step.
  TensorMap outputs() override { return named(group_.outputs(), checked_++ % kStreams); }
  double copies() const override { return kStreams; }

 private:
  static constexpr int kStreams = 64;

  std::vector<Stream> clones() const {
    std::vector<Stream> streams;
    while (streams.size() < kStreams) streams.push_back(stream_.clone());
    return streams;
  }

  cli::StreamGroup group_;
  int64_t checked_ = 0;
};

/// Repeats the case's inputs. The whole recording is computed at the first step.
class Recording : public OneStream {
 public:
  explicit Recording(const cli::RecordedCase& recorded) : OneStream(recorded), recording_(inputs_.front()) {
    for (size_t input = 0; input < recording_.size(); ++input) {
      if (recording_[input].rank() == 0) continue;
      std::vector<Tensor> rows;
      while (rows.size() < kSteps) rows.push_back(inputs_[rows.size() % inputs_.size()][input]);
      recording_[input] = cli::stacked(rows, 0);
    }
  }

  void step(size_t index) override {
    if (index == 0) stream_.run(recording_, outputs_);
    last_step_ = static_cast<int64_t>(index);
  }
  TensorMap outputs() override { return named(outputs_, last_step_); }
  double copies() const override { return double{kSteps} / static_cast<double>(inputs_.size()); }

 private:
  static constexpr int kSteps = 3'600'000 / 32;

  std::vector<Tensor> recording_;
  int64_t last_step_ = 0;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const cli::RecordedCase& recorded, const Settings& settings) {
  if (settings.has("streams")) return std::make_unique<ManyStreams>(recorded);
  if (settings.has("hour")) return std::make_unique<Recording>(recorded);
  return std::make_unique<OneStream>(recorded);
}

}  // namespace weir::bench
