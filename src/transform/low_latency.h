#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ops/builder.h"
#include "transform/time_axes.h"
#include "weir/model.h"

namespace weir {

/// Turns a step that takes a whole sequence into one that takes a chunk of any length and keeps what its
/// recurrent layers and loops carry as state.
///
/// The step is traced at the length that it declares, time is followed through that graph, and the graph is
/// built again for the chunk's length. So the file's own constants for that length do no harm.
class LowLatency {
 public:
  /// A function from the inputs and then the state, to the outputs and then the next state.
  struct Step {
    Tracer trace;
    std::vector<Port> inputs;
    std::vector<Port> state;
    size_t output_count = 0;
  };

  /// Throws, with the reason, unless chunks are sure to give what the whole sequence gives. The new
  /// variables will come before `whole.state[first_variable]`.
  LowLatency(Step whole, size_t first_variable);

  /// They have no value until the first step, which starts from the model's own initial values.
  const std::vector<Variable>& variables() const { return variables_; }
  /// Which axis of an input or output counts frames, if any does.
  std::optional<int> input_axis(size_t input) const;
  std::optional<int> output_axis(size_t output) const { return output_axes_[output]; }

  /// The new step, for as long as this lives. It needs the shapes of all arguments.
  Tracer tracer() const;
  /// What the first step starts one of `variables()` from. `arguments` are those of the new step.
  Expr first_value(Builder& builder, const Exprs& arguments, const Variable& variable) const;
  /// The arguments of the whole step that those of the new step stand for.
  std::vector<ValueType> whole_types(std::vector<ValueType> types) const;

 private:
  class Whole;
  using Types = std::vector<ValueType>;

  Exprs trace(Builder& builder, const Exprs& arguments) const;
  Types declared_types(int64_t unknown_size) const;
  void analyze();
  /// Takes `types` as those of a whole sequence, or throws. Returns whether it has several frames.
  bool adopt(const Types& types);
  bool try_to_adopt(const Types& types);
  /// The graph for a short chunk. Building it finds constants that differ from frame to frame.
  std::shared_ptr<Graph> sample_chunk(const Whole& whole, const Types& types) const;
  void open_state_dimensions(const Types& types);
  /// `types`, with `length` frames in each input that has any.
  Types with_length(Types types, int64_t length) const;
  int64_t frames_in(const Exprs& inputs) const;

  Step whole_;
  size_t first_variable_;
  /// The number of frames at which the whole step is traced.
  int64_t length_ = 0;
  std::vector<std::optional<TimeAxis>> input_axes_;
  std::vector<std::optional<int>> output_axes_;
  std::vector<Variable> variables_;
};

}  // namespace weir
