#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "api/interface.h"
#include "runtime/function.h"
#include "runtime/stacked_plans.h"
#include "transform/low_latency.h"

namespace weir {

Dims with_free_dims_empty(Dims dims);

/// The state that a stream starts in.
struct Start {
  /// The shapes of the first inputs, where they decide the shape of some pair. Otherwise empty.
  std::vector<Dims> input_shapes;
  Tensors state;

  bool suits(std::span<const Tensor> inputs) const;
};

/// Whether an input of this rank has a first axis, of steps or streams, beyond those that `port` declares.
inline bool has_rows(const Port& port, int rank) {
  return rank > 0 && (!port.shape.has_rank() || rank != port.shape.rank());
}

/// A variable that no step writes, or else a constant node.
struct Weight {
  std::string name;
  Tensor value;
  const Variable* variable = nullptr;
  const Node* node = nullptr;
};

/// By name, what stands for some of a model's weights in one trace.
using Substitutes = std::map<std::string, Expr>;
/// Traces a step: from the inputs and the state, to the outputs and the next state.
using WeightedStep = std::function<Exprs(Builder&, const Exprs& arguments, const Substitutes&)>;

/// A model whose step is made from another's. Its state is the other's, then `variables`.
struct Derivation {
  /// Only their ports and names count.
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> outputs;
  WeightedStep step;
  /// All hidden.
  std::vector<std::shared_ptr<Variable>> variables;
  /// The weights to which `step` gives other values.
  TensorMap weights;
  /// The inputs that the other model's first step gets, if they are not simply the first of these.
  std::function<Tensors(std::span<const Tensor>)> base_inputs;
  bool is_differentiated = false;
};

/// A stream's state is a row of tensors: the pairs, then `Interface::state_variables`.
class Model::Impl {
 public:
  Impl(Interface chosen, const LoadOptions& options);
  Impl(std::shared_ptr<Impl> base, Derivation derivation);

  /// Where a pair's shape is not declared in full, its free dimensions are empty.
  const std::shared_ptr<const Start>& start() const { return start_; }
  bool start_depends_on_inputs() const { return has_open_pairs_; }
  std::shared_ptr<const Start> start_for(std::span<const Tensor> inputs);
  /// With `reads_values`, an integer input with one element counts by its value, not only by its shape.
  std::vector<Dims> solve_pair_shapes(std::span<const Tensor> inputs, bool reads_values = true) const;

  /// Checks the inputs, and finds or compiles their plan.
  std::shared_ptr<const Specialization> specialize(std::span<const Tensor> inputs,
                                                   std::span<const Tensor> state);
  void check_input_count(size_t count) const;
  void check_output_count(size_t count) const;
  void check_inputs(std::span<const Tensor> inputs) const;
  /// The position of a listed variable in a stream's state.
  size_t state_index(std::string_view name) const;

  size_t input_index(std::string_view name) const;
  Tensors order_inputs(const TensorMap& inputs) const;
  TensorMap name_outputs(Tensors outputs) const;

  /// From the inputs and the state, to the outputs and the next state.
  const Tracer& tracer() const { return step_->tracer(); }
  /// Whether that step is the file's own, but perhaps for `changed_weights`.
  bool runs_file_step() const {
    return base_ ? !derivation_.is_differentiated && base_->runs_file_step() : !low_latency_;
  }
  /// Null unless the step takes chunks.
  const LowLatency* low_latency() const {
    return base_ ? base_->low_latency() : low_latency_ ? &*low_latency_ : nullptr;
  }
  TensorMap changed_weights() const;
  /// Null if the variable starts with no value.
  Tensor initial_value(const Variable& variable) const;

  /// Tells this model from others, for snapshots: the checksums of its graph's file and of its weights.
  uint64_t fingerprint();

  const std::vector<Weight>& weights();
  /// Throws if there is none.
  const Weight& weight(std::string_view name);

  // None of these changes after construction.
  Interface interface;
  std::vector<Port> input_ports;
  std::vector<Port> output_ports;
  std::vector<Port> state_ports;
  /// With the hidden ones.
  std::vector<Port> all_state_ports;
  /// Positions in `all_state_ports`, in the order of the names.
  std::vector<size_t> state_by_name;
  const std::shared_ptr<Compiler> compiler;
  std::unique_ptr<StackedPlans> stacked_plans;
  WeightedStep weighted_step;

 private:
  /// The last part of either constructor.
  void make_step(Start start);
  void run_initializer(const Initializer& initializer);
  /// Lets the interface take chunks, and adds the variables that this needs.
  void adopt_low_latency();
  /// The step as the file has it: from the inputs and the state, to the outputs and the next state.
  Exprs trace_step(Builder& builder, const Exprs& arguments, const Substitutes& substitutes);

  /// Null for a model that was loaded.
  std::shared_ptr<Impl> base_;
  Derivation derivation_;
  bool needs_static_shapes_ = false;
  std::once_flag has_weights_;
  std::vector<Weight> weights_;

  /// What initializers have assigned.
  std::map<const Variable*, Tensor> assigned_;
  /// Those of `interface.state_variables` that come from the file.
  std::vector<const Variable*> file_variables_;
  Tracer file_step_;
  std::optional<LowLatency> low_latency_;
  std::shared_ptr<const Start> start_;
  bool has_open_pairs_ = false;
  std::unique_ptr<Function> step_;

  std::once_flag has_fingerprint_;
  uint64_t fingerprint_ = 0;

  std::mutex solved_starts_mutex_;
  std::vector<std::shared_ptr<const Start>> solved_starts_;
};

}  // namespace weir
