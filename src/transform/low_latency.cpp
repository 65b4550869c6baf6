#include "transform/low_latency.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "ops/scan.h"
#include "ops/slicing.h"
#include "ops/vocabulary.h"
#include "transform/frame_loop.h"

namespace weir {
namespace {

/// The lengths at which a model that declares none is traced. They are primes, to be unlike its other sizes.
constexpr int64_t kShortLength = 7;
constexpr int64_t kLongLength = 1031;

/// Why a value that has no frames still differs between a chunk and the whole sequence, a bit for each.
enum Taint : uint8_t {
  /// It sums up the frames so far, so it is right only in the last chunk.
  kSummary = 1,
  /// It comes from the model's own state, which would move on with each chunk.
  kOwnState = 2,
};

/// `[what comes before time, frames, what comes after]`
Dims around_time(const Dims& dims, const TimeAxis& time, int64_t length) {
  const int64_t after = time.inner * dims.sub(time.axis + 1, dims.size()).product();
  return {dims.product() / length / after, length, after};
}

bool is_same_in_all_frames(const Tensor& value, const Dims& around) {
  if (!is_numeric(value.dtype())) return false;
  const size_t bytes = around[2] * element_size(value.dtype());
  for (int64_t outer = 0; outer < around[0]; ++outer) {
    const std::byte* first = value.data<std::byte>() + outer * around[1] * bytes;
    if (std::memcmp(first, first + bytes, (around[1] - 1) * bytes) != 0) return false;
  }
  return true;
}

Value before_reshapes(Value value) {
  while (value.node->primitive == &prim::kReshape) value = value.node->input(0);
  return value;
}

bool compute_the_same(const Graph& a, const Graph& b) {
  return std::ranges::equal(needed_nodes(a), needed_nodes(b), [](const Node* first, const Node* second) {
    if (first->primitive != second->primitive) return false;
    if (first->primitive == &prim::kConstant) {
      return first->type().dtype == DType::List || identical(first->type().constant, second->type().constant);
    }
    return std::ranges::all_of(first->attributes, [second](const Attributes::Entry& entry) {
      const auto& [name, value] = entry;
      return value.kind() != Attribute::Kind::Graph ||
             compute_the_same(*value.as<Subgraph>(), *second->attributes.get<Subgraph>(name));
    });
  });
}

}  // namespace

/// The whole step as a core graph, with what has been found out about it.
class LowLatency::Whole {
 public:
  /// A value that a recurrence carries, and that the model does not keep as state already.
  struct Kept {
    const Node* node;
    RecurrentNode::Carried carried;
  };

  Whole(const Step& step, const Types& types) : step_(step), time_(traced(types), builder_) {
    check_state_has_no_frames();
    follow_taints();
    for (const RecurrentNode& recurrence : time_.recurrences()) {
      for (const RecurrentNode::Carried& carried : recurrence.carried) {
        if (!is_own_state(*recurrence.node, carried)) kept_.push_back({recurrence.node, carried});
      }
    }
  }

  const Graph& graph() const { return *graph_; }
  const TimeAxes& time() const { return time_; }
  const std::vector<Kept>& kept() const { return kept_; }

  /// The step's results for a chunk of `length` frames. `state` goes with `kept()` and is brought up to date.
  Exprs build_chunk(Builder& builder, const Exprs& arguments, int64_t length, Exprs& state) const {
    Exprs results = builder.replay(Region::whole(graph_), arguments, [&](const Node& node, Exprs inputs) {
      for (size_t index = 0; index < kept_.size(); ++index) {
        if (kept_[index].node == &node && state[index]) inputs[kept_[index].carried.input] = state[index];
      }
      const Exprs outputs = resize(builder, node, std::move(inputs), length);
      for (size_t index = 0; index < kept_.size(); ++index) {
        if (kept_[index].node == &node) state[index] = outputs[kept_[index].carried.output];
      }
      return outputs;
    });
    std::ranges::replace_if(results, [](const Expr& result) { return result.is(prim::kAbsent); }, Expr());
    return results;
  }

 private:
  const Graph& traced(const Types& types) {
    std::map<std::string, std::string> reasons;
    builder_.replace_loop = [&](const Subgraph& body, const Exprs& inputs) -> Exprs {
      const std::string name = builder_.origin;
      try {
        return as_frame_loop(body, inputs);
      } catch (const Error& error) {
        // The loop may yet turn out to be unneeded, or to lie within one frame's work.
        reasons[name] = error.what();
        builder_.origin = name;
        return {};
      }
    };
    Exprs arguments;
    for (const ValueType& type : types) {
      const Expr parameter =
          builder_.parameter({.dtype = type.dtype, .shape = type.shape, .sources = kOpaqueSource});
      arguments.push_back(type.constant ? builder_.constant(type.constant) : parameter);
      if (type.dtype == DType::Unknown) arguments.back() = {};
    }
    builder_.finish(step_.trace(builder_, arguments));
    builder_.remove_unused();
    builder_.replace_loop = nullptr;
    for (const Node* node : needed_nodes(*graph_)) {
      if (node->primitive == &prim::kWhile) refuse_chunks(*node, reasons[node->name]);
    }
    return *graph_;
  }

  Value state_before(size_t index) const { return graph_->inputs()[step_.inputs.size() + index]; }
  Value state_after(size_t index) const { return graph_->outputs()[step_.output_count + index]; }

  void check_state_has_no_frames() const {
    for (size_t index = 0; index < step_.state.size(); ++index) {
      check(!time_.of(state_before(index)) && !time_.of(state_after(index)),
            "the state '{}' holds a whole sequence", step_.state[index].name);
    }
  }

  bool is_own_state(const Node& node, const RecurrentNode::Carried& carried) const {
    for (size_t index = 0; index < step_.state.size(); ++index) {
      if (before_reshapes(node.input(carried.input)) == state_before(index) &&
          before_reshapes(state_after(index)) == node.output(carried.output)) {
        return true;
      }
    }
    return false;
  }

  void follow_taints() const {
    if (time_.length() == 1) return;
    std::map<Value, int> taints;
    for (size_t index = 0; index < step_.state.size(); ++index) taints[state_before(index)] = kOwnState;
    for (const Node* node : needed_nodes(*graph_)) {
      const std::optional<RecurrentNode> recurrence = RecurrentNode::of(*node);
      int taint = 0;
      for (int input = 0; input < node->input_count(); ++input) {
        // Initial values count in the first chunk only.
        const bool is_initial =
            recurrence && std::ranges::count(recurrence->carried, input, &RecurrentNode::Carried::input) > 0;
        taint |= taints[node->input(input)] & (is_initial ? kSummary : kSummary | kOwnState);
      }
      const bool has_frames = recurrence || (node->output_count() > 0 && time_.of(node->output()));
      if (has_frames && (taint & kSummary) != 0) {
        refuse_chunks(*node, "it needs a value from the end of the sequence");
      }
      if (has_frames && taint != 0) refuse_chunks(*node, "it uses state that would change with each chunk");
      if (recurrence || time_.takes_last_frame(*node)) taint |= kSummary;
      for (int output = 0; output < node->output_count(); ++output) {
        if (!time_.of(node->output(output))) taints[node->output(output)] |= taint;
      }
    }
    for (size_t index = 0; index < step_.output_count; ++index) {
      const Value output = graph_->outputs()[index];
      if ((taints[output] & kOwnState) != 0) {
        refuse_chunks(*output.node, "it uses state that would change with each chunk");
      }
    }
  }

  Dims resized(Dims dims, const TimeAxis& time, int64_t length) const {
    dims[time.axis] = checked_multiply(dims[time.axis] / time_.length(), length);
    return dims;
  }

  /// Builds the node for another length. Only constants and shapes need a change.
  Exprs resize(Builder& builder, const Node& node, Exprs inputs, int64_t length) const {
    for (int index = 0; index < node.input_count(); ++index) {
      const std::optional<TimeAxis> time = time_.of_input(node, index);
      const Tensor& constant = node.input(index).type().constant;
      if (!time || !constant) continue;
      const Dims around = around_time(constant.shape(), *time, time_.length());
      if (!is_same_in_all_frames(constant, around)) {
        refuse_chunks(node, "it depends on a frame's place in the sequence");
      }
      const Expr frame = ops::slice(ops::reshape(inputs[index], around), 1, 0, 1);
      inputs[index] = ops::reshape(ops::broadcast_to(frame, Dims{around[0], length, around[2]}),
                                   resized(constant.shape(), *time, length));
    }
    if (node.primitive == &prim::kScan) {
      inputs[0] = builder.index(length);
    } else if (node.primitive == &prim::kReshape || node.primitive == &prim::kBroadcast) {
      if (const std::optional<TimeAxis> time = time_.of(node.output())) {
        inputs[1] = builder.ints(resized(node.type().shape.dims(), *time, length));
      }
    } else if (node.primitive == &prim::kSlice && time_.of(node.input(0))) {
      const int axis = time_.of(node.input(0))->axis;
      Box box = Box::of_slice({builder, node.output()});
      const int64_t growth = inputs[0].dim(axis) - node.input(0).type().shape[axis];
      (time_.takes_last_frame(node) ? box.starts : box.counts)[axis] += growth;
      return ops::slice(inputs[0], box);
    }
    return builder.replay(node, inputs);
  }

  const Step& step_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Builder builder_{*graph_};
  TimeAxes time_;
  std::vector<Kept> kept_;
};

LowLatency::LowLatency(Step whole, size_t first_variable)
    : whole_(std::move(whole)), first_variable_(first_variable) {
  try {
    analyze();
  } catch (const Error& error) {
    throw error.within("the model cannot run with low latency");
  }
}

LowLatency::Types LowLatency::declared_types(int64_t unknown_size) const {
  Types types;
  for (const std::vector<Port>* ports : {&whole_.inputs, &whole_.state}) {
    for (const Port& port : *ports) {
      Dims dims = port.shape.dims();
      std::ranges::replace(dims, kUnknownDim, unknown_size);
      types.push_back(port.shape.has_rank() ? ValueType{port.dtype, dims} : ValueType{});
    }
  }
  return types;
}

void LowLatency::analyze() {
  for (const Port& input : whole_.inputs) {
    check(input.dtype != DType::Unknown && input.shape.has_rank(), "input '{}' declares no type or no rank",
          input.name);
  }
  // Tries each input dimension of the declared `size` as the only one that is longer than in `types`.
  const auto find_time_among = [this](int64_t size, const Types& types) {
    for (size_t input = 0; input < whole_.inputs.size(); ++input) {
      for (int axis = 0; axis < types[input].shape.rank(); ++axis) {
        if (whole_.inputs[input].shape[axis] != size) continue;
        Types longer = types;
        Dims dims = types[input].shape.dims();
        dims[axis] = kShortLength;
        longer[input].shape = dims;
        if (try_to_adopt(longer)) return true;
      }
    }
    return false;
  };
  const Types types = declared_types(kShortLength);
  try {
    if (adopt(types)) return;
  } catch (const Error&) {
    // Many files leave the batch open although they work with only one row.
    if (find_time_among(kUnknownDim, declared_types(1))) return;
    throw;
  }
  // A file that is written for one frame can often take more.
  if (!find_time_among(1, types)) adopt(types);
}

bool LowLatency::try_to_adopt(const Types& types) {
  try {
    return adopt(types);
  } catch (const Error&) {
    return false;
  }
}

bool LowLatency::adopt(const Types& types) {
  const Whole whole(whole_, types);
  length_ = whole.time().length();
  input_axes_.clear();
  bool is_length_declared = true;
  for (size_t index = 0; index < whole_.inputs.size(); ++index) {
    const std::optional<TimeAxis> time =
        input_axes_.emplace_back(whole.time().of(whole.graph().inputs()[index]));
    if (!time) continue;
    const int64_t size = types[index].shape[time->axis];
    check(size == length_ * time->inner, "input '{}' holds several sequences along one axis",
          whole_.inputs[index].name);
    is_length_declared &= size == whole_.inputs[index].shape[time->axis];
  }
  check(length_ == 1 || std::ranges::any_of(input_axes_, &std::optional<TimeAxis>::has_value),
        "its recurrent layers do not run along an axis of any input");
  output_axes_.clear();
  for (size_t index = 0; index < whole_.output_count; ++index) {
    const Value output = whole.graph().outputs()[index];
    const std::optional<TimeAxis> time = whole.time().of(output);
    if (time && output.type().shape[time->axis] != length_ * time->inner) {
      refuse_chunks(*output.node, "it gives several sequences along one axis");
    }
    output_axes_.push_back(time ? std::optional(time->axis) : std::nullopt);
  }

  variables_.clear();
  for (const auto& [node, carried] : whole.kept()) {
    const auto is_taken = [this](const std::string& id) {
      return std::ranges::count(variables_, id, &Variable::id) +
                 std::ranges::count(whole_.state, id, &Port::name) >
             0;
    };
    std::string id = format("{}/{}", node->name, carried.name);
    for (int number = 1; is_taken(id); ++number) id = format("{}_{}/{}", node->name, number, carried.name);
    const ValueType& type = node->input(carried.input).type();
    variables_.push_back({.id = id, .dtype = type.dtype, .shape = type.shape, .shows_zeros = true});
  }
  const std::shared_ptr<Graph> chunk = sample_chunk(whole, types);
  if (!is_length_declared) {
    check(compute_the_same(*chunk, *sample_chunk(Whole(whole_, with_length(types, kLongLength)), types)),
          "its results depend on the length of the whole sequence");
  }
  open_state_dimensions(types);
  return length_ > 1;
}

std::shared_ptr<Graph> LowLatency::sample_chunk(const Whole& whole, const Types& types) const {
  const int64_t frames = std::min<int64_t>(length_, 2);
  auto graph = std::make_shared<Graph>();
  Builder builder(*graph);
  Exprs arguments;
  for (const ValueType& type : with_length(types, frames)) arguments.push_back(builder.parameter(type));
  Exprs state(whole.kept().size());
  Exprs results = whole.build_chunk(builder, arguments, frames, state);
  results.append(state);
  builder.finish(results);
  return graph;
}

/// A second trace, with other sizes for the dimensions that the file leaves open, shows where they lead.
void LowLatency::open_state_dimensions(const Types& types) {
  const Types others = with_length(declared_types(kShortLength + 1), length_);
  if (std::ranges::equal(types, others, same_type)) return;
  try {
    const Whole whole(whole_, others);
    for (size_t index = 0; index < std::min(variables_.size(), whole.kept().size()); ++index) {
      const auto& [node, carried] = whole.kept()[index];
      variables_[index].shape = variables_[index].shape.widened_by(node->input(carried.input).type().shape);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model takes no other sizes, so none is open.
  }
}

LowLatency::Types LowLatency::with_length(Types types, int64_t length) const {
  for (size_t index = 0; index < input_axes_.size(); ++index) {
    const std::optional<TimeAxis>& time = input_axes_[index];
    if (!time) continue;
    Dims dims = types[index].shape.dims();
    dims[time->axis] = length * time->inner;
    types[index] = {types[index].dtype, dims};
  }
  return types;
}

std::optional<int> LowLatency::input_axis(size_t input) const {
  const std::optional<TimeAxis>& time = input_axes_[input];
  return time ? std::optional(time->axis) : std::nullopt;
}

int64_t LowLatency::frames_in(const Exprs& inputs) const {
  int64_t length = 0;
  for (size_t index = 0; index < input_axes_.size(); ++index) {
    const std::optional<TimeAxis>& time = input_axes_[index];
    if (!time) continue;
    const int64_t size = inputs[index].dim(time->axis);
    if (length == 0) length = std::max<int64_t>(size / time->inner, 1);
    check(size == length * time->inner,
          "input '{}' is {}, but along axis {} a chunk needs one or more frames of {}, as many in each input",
          whole_.inputs[index].name, inputs[index].type(), time->axis, time->inner);
  }
  return std::max<int64_t>(length, 1);
}

Tracer LowLatency::tracer() const {
  return [this](Builder& builder, const Exprs& arguments) { return trace(builder, arguments); };
}

LowLatency::Types LowLatency::whole_types(Types types) const {
  const auto first = types.begin() + static_cast<int64_t>(whole_.inputs.size() + first_variable_);
  types.erase(first, first + std::ssize(variables_));
  return with_length(std::move(types), length_);
}

Expr LowLatency::first_value(Builder& builder, const Exprs& arguments, const Variable& variable) const {
  const size_t first = whole_.inputs.size() + first_variable_;
  Exprs others = arguments.sub(0, first);
  others.append(arguments.sub(first + variables_.size()));
  Types types;
  for (const Expr& argument : arguments) types.push_back(argument ? argument.type() : ValueType{});
  const Whole whole(whole_, whole_types(types));
  const auto& [node, carried] = whole.kept().at(&variable - variables_.data());
  const Subgraph borrowed(Subgraph(), &whole.graph());
  return builder.replay(Region{borrowed, borrowed->inputs(), {node->input(carried.input)}}, others, {})[0];
}

Exprs LowLatency::trace(Builder& builder, const Exprs& arguments) const {
  const size_t first = whole_.inputs.size() + first_variable_;
  Exprs state = arguments.sub(first, first + variables_.size());
  Exprs others = arguments.sub(0, first);
  others.append(arguments.sub(first + variables_.size()));
  Types types;
  for (const Expr& argument : arguments) types.push_back(argument ? argument.type() : ValueType{});

  const Whole whole(whole_, whole_types(types));
  check(whole.kept().size() == variables_.size() && whole.time().length() == length_,
        "with inputs of these shapes the model cannot run with low latency");
  for (size_t index = 0; index < state.size(); ++index) {
    const auto& [node, carried] = whole.kept()[index];
    const Shape& needed = node->input(carried.input).type().shape;
    check(!state[index] || state[index].shape() == needed,
          "these inputs need the state '{}' to have the shape {}; reset the stream to change it",
          variables_[index].id, needed);
  }
  Exprs results = whole.build_chunk(builder, others, frames_in(arguments), state);
  results.insert(results.begin() + static_cast<int64_t>(whole_.output_count + first_variable_), state.begin(),
                 state.end());
  return results;
}

}  // namespace weir
