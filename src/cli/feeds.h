#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/windows.h"
#include "weir/model.h"

namespace weir::cli {

struct Assignment {
  std::string name;  ///< Empty if only a value was given.
  std::string value;
};

/// From "NAME=VALUE".
Assignment parse_assignment(const std::string& text);
/// With an empty name, the only input.
const Port& input_named(const Model& model, const std::string& name);
/// From an array file or a literal.
Tensor read_value(const std::string& value, const Port& port);

struct FeedOptions {
  /// Each is NAME=VALUE, or only a value if the model has one input.
  std::vector<std::string> inputs;
  /// Whether an input that is not given gets random floats or zeros, instead of being an error.
  bool make_up_missing = false;
  /// Each is NAME=1,2,3, for an input that is made up.
  std::vector<std::string> shapes;
  int64_t window = 0;
  int64_t hop = 0;
  AudioOptions audio;
};

/// Turns what the command line says of a model's inputs into blocks of steps.
class Feeds {
 public:
  Feeds(const Model& model, const FeedOptions& options);

  /// What to load so that inner tensors can be fed too. Nothing if the inputs are not given by name.
  static std::optional<std::vector<std::string>> input_names(const FeedOptions& options,
                                                             const std::vector<StatePair>& state);

  /// Values that were given for variables.
  const TensorMap& initial_state() const { return initial_state_; }
  /// The first audio input, if there is one.
  const AudioWindows* audio() const { return audio_.empty() ? nullptr : &audio_.begin()->second; }
  /// Each channel of the audio is a stream.
  int channels() const { return audio_.empty() ? 1 : audio()->reader().format().channels; }
  /// Whether every step gets the same inputs, so that they never run out.
  bool is_constant() const { return audio_.empty() && sequences_.empty(); }
  /// From 0 to 1.
  double progress() const;

  /// Moves on by up to `most` steps and returns how many. Audio goes on for `tail` samples past its end.
  int64_t advance(int64_t most, int64_t tail = 0);
  /// The inputs of those steps, as `Stream::run` takes them.
  TensorMap block(int channel) const;
  /// The inputs of the first of those steps.
  TensorMap first_of_block(int channel) const;

 private:
  void add_input(const Port& port, const std::string& value, const FeedOptions& options);

  Model model_;
  TensorMap initial_state_;
  TensorMap constants_;
  /// Arrays whose first axis counts steps.
  TensorMap sequences_;
  std::map<std::string, AudioWindows> audio_;
  int64_t block_start_ = 0;
  int64_t block_size_ = 0;
};

}  // namespace weir::cli
