#include "transform/time_axes.h"

#include <algorithm>

#include "kernels/dense/recurrence.h"
#include "ops/convolution.h"
#include "ops/gradients/backward.h"
#include "ops/image.h"
#include "ops/primitive.h"
#include "ops/recurrent.h"
#include "ops/scan.h"
#include "ops/slicing.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

constexpr std::string_view kBackward = "it runs backward in time, as a backward or bidirectional layer does";

Value operand_of(const Node& node, int operand) {
  return operand < node.input_count() ? node.input(operand) : node.output(operand - node.input_count());
}

const Dims& dims_of(const Node& node, int operand) { return operand_of(node, operand).type().shape.dims(); }

/// A label for each axis of each operand of a node, as in an einsum. The node treats each place along a
/// labelled axis on its own, and mixes those along any other. A node that has no rule here mixes everything.
class Labels {
 public:
  static constexpr int64_t kMixed = -1;

  explicit Labels(const Node& node) : node_(node), result_(node.input_count()) {
    for (int operand = 0; operand < node.input_count() + node.output_count(); ++operand) {
      labels_.push_back(Dims::filled(dims_of(node, operand).size(), kMixed));
    }
    if (const std::optional<RecurrentNode> recurrence = RecurrentNode::of(node)) {
      label_recurrence(*recurrence);
    } else if (node.primitive->is_elementwise || is(prim::kCustomGradient)) {
      for (int operand = 0; operand < std::ssize(labels_); ++operand) align_right(operand);
    } else if (node.output_count() > 0) {
      label_movement();
      label_arithmetic();
    }
  }

  const Dims& operator[](int operand) const { return labels_[operand]; }
  int size() const { return static_cast<int>(labels_.size()); }

 private:
  bool is(const Primitive& primitive) const { return node_.primitive == &primitive; }
  int rank(int operand) const { return labels_[operand].size(); }

  void align_right(int operand) {
    for (int axis = 0; axis < rank(operand); ++axis) {
      labels_[operand][axis] = axis + rank(result_) - rank(operand);
    }
  }

  /// The first `count` inputs and all results have the same axes, of which those in `mixed` are mixed.
  void label_alike(const Dims& mixed, int count = 1) {
    for (int operand = 0; operand < size(); ++operand) {
      if (operand >= count && operand < result_) continue;
      int64_t label = 0;
      const bool lacks_mixed_axes = rank(operand) < rank(0);
      for (int axis = 0; axis < rank(operand); ++axis, ++label) {
        while (lacks_mixed_axes && mixed.contains(label)) ++label;
        labels_[operand][axis] = mixed.contains(label) ? kMixed : label;
      }
    }
  }

  /// The axes for which `keeps` does not hold, or whose size changes.
  Dims axes_unless(FunctionRef<bool(int)> keeps) const {
    Dims axes;
    for (int axis = 0; axis < rank(0); ++axis) {
      if (dims_of(node_, 0)[axis] != dims_of(node_, result_)[axis] || !keeps(axis)) axes.push_back(axis);
    }
    return axes;
  }

  void label_recurrence(const RecurrentNode& recurrence) {
    for (const int input : recurrence.sequences) labels_[input][0] = 0;
    for (int output = 0; output < node_.output_count(); ++output) {
      if (std::ranges::count(recurrence.carried, output, &RecurrentNode::Carried::output) == 0) {
        labels_[result_ + output][0] = 0;
      }
    }
  }

  void label_movement() {
    const Attributes& attributes = node_.attributes;
    if (is(prim::kBroadcast)) {
      align_right(0);
      align_right(result_);
    } else if (is(prim::kTranspose)) {
      labels_[0] = Dims::iota(rank(0));
      labels_[result_] = attributes.get<Dims>("permutation");
    } else if (is(prim::kConcat)) {
      label_alike({attributes.get<int64_t>("axis")}, result_);
    } else if (is(prim::kSlice) && node_.input(1).type().constant && node_.input(2).type().constant) {
      label_alike(axes_unless([&](int axis) { return attributes.get<Dims>("steps")[axis] == 1; }));
    } else if (is(prim::kPad) && node_.input(1).type().constant) {
      label_alike(axes_unless([&](int axis) { return node_.input(1).type().constant.to_ints()[axis] == 0; }));
    } else if (is(prim::kGather)) {
      label_gather(attributes.get<int>("axis"), attributes.get<int>("batch_dims"));
    }
  }

  void label_gather(int gathered, int batch_dims) {
    labels_[result_] = Dims::iota(rank(result_));
    for (int axis = 0; axis < rank(0); ++axis) {
      if (axis != gathered) labels_[0][axis] = axis < gathered ? axis : axis + rank(result_) - rank(0);
    }
    for (int axis = 0; axis < rank(1); ++axis) {
      labels_[1][axis] = axis < batch_dims ? axis : gathered + axis - batch_dims;
    }
  }

  void label_arithmetic() {
    const Attributes& attributes = node_.attributes;
    if (is(prim::kMatMul) && result_ == 2) {
      for (int operand = 0; operand < size(); ++operand) align_right(operand);
      labels_[0].back() = kMixed;
      labels_[1][rank(1) - 2] = kMixed;
    } else if (is(prim::kConv)) {
      label_window(dims_of(node_, 1), false);
    } else if (is(prim::kMaxPool) || is(prim::kAveragePool)) {
      label_window(attributes.get<Dims>("kernel"), true);
    } else if (is(prim::kReduce) || is(prim::kNormalize)) {
      label_alike(attributes.get<Dims>("axes"));
    } else if (is(prim::kSoftmax) || is(prim::kFindExtreme) || is(prim::kAccumulate) || is(prim::kResample)) {
      label_alike({attributes.get<int64_t>("axis")});
    } else if (is(prim::kFourier) || is(prim::kTopK)) {
      label_alike({rank(0) - 1});
    }
  }

  void label_window(const Dims& kernel, bool keeps_channels) {
    const auto& window = node_.attributes.object<ops::Window>("window");
    label_alike(axes_unless([&](int axis) {
      if (axis == 0 || axis == rank(0) - 1) return axis == 0 || keeps_channels;
      const bool is_padded = window.padding == ops::Padding::Explicit && window.before[axis - 1] != 0;
      return kernel[axis - 1] == 1 && window.strides[axis - 1] == 1 && !is_padded;
    }));
  }

  const Node& node_;
  /// The first result's place among the operands.
  int result_;
  std::vector<Dims> labels_;
};

}  // namespace

void refuse_chunks(const Node& node, std::string_view reason) { fail("node '{}': {}", node.name, reason); }

std::optional<RecurrentNode> RecurrentNode::of(const Node& node) {
  RecurrentNode recurrence{&node};
  if (node.primitive == &prim::kRecurrence) {
    recurrence.sequences = {0};
    recurrence.carried.push_back({2, 1, "h"});
    if (node.output_count() > 2) recurrence.carried.push_back({3, 2, "c"});
    return recurrence;
  }
  if (node.primitive != &prim::kScan) return std::nullopt;
  const ScanParts scan(node);
  for (int index = 0; index < scan.carried; ++index) {
    recurrence.carried.push_back({1 + index, index, format("state_{}", index)});
  }
  for (int index = 0; index < scan.sequences; ++index)
    recurrence.sequences.push_back(1 + scan.carried + index);
  return recurrence;
}

TimeAxes::TimeAxes(const Graph& graph, Builder& builder) : builder_(builder) {
  find_recurrences(graph);
  if (length_ == 1) return;
  for (const RecurrentNode& recurrence : recurrences_) {
    for (const int input : recurrence.sequences) mark(*recurrence.node, input, {});
  }
  while (!pending_.empty()) {
    const Value value = pending_.back();
    pending_.pop_back();
    const TimeAxis time = values_.at(value);
    if (value.node->primitive != &prim::kParameter) {
      spread(*value.node, value.node->input_count() + value.index, time);
    }
    for (const Use& use : value.uses()) {
      if (!graph.is_output(use)) spread(*use.node, use.index, time);
    }
  }
}

void TimeAxes::find_recurrences(const Graph& graph) {
  for (const Node* node : needed_nodes(graph)) {
    std::optional<RecurrentNode> recurrence = RecurrentNode::of(*node);
    if (!recurrence) continue;
    if (node->primitive == &prim::kRecurrence) {
      if (node->attributes.object<Cell>("cell").reverse) refuse_chunks(*node, kBackward);
      if (node->input_count() > 3 && is_integer(node->inputs().back().type().dtype)) {
        refuse_chunks(*node,
                      "it is given sequence lengths, which count from the start of the whole sequence");
      }
    }
    const Shape& sequence = node->input(recurrence->sequences[0]).type().shape;
    if (!sequence.is_static() || sequence[0] == 0) {
      refuse_chunks(*node, "the shape of its input is not known ahead");
    }
    if (length_ != 0 && sequence[0] != length_) {
      refuse_chunks(*node, format("it runs along another axis than node '{}'", recurrences_[0].node->name));
    }
    length_ = sequence[0];
    recurrences_.push_back(std::move(*recurrence));
  }
  check(!recurrences_.empty(), "it has no recurrent layer and no loop over a sequence, outside of branches");
}

std::optional<TimeAxis> TimeAxes::of(Value value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<TimeAxis> TimeAxes::of_input(const Node& node, int index) const {
  const auto found = constant_inputs_.find({&node, index});
  return found == constant_inputs_.end() ? of(node.input(index)) : found->second;
}

bool TimeAxes::takes_last_frame(const Node& node) const {
  const std::optional<TimeAxis> time = node.primitive == &prim::kSlice ? of(node.input(0)) : std::nullopt;
  if (!time || !node.input(1).type().constant || !node.input(2).type().constant) return false;
  const Box box = Box::of_slice({builder_, node.output()});
  const bool goes_forward = box.steps[time->axis] > 0 || box.counts[time->axis] == 1;
  return goes_forward && dims_of(node, 0)[time->axis] == length_ * time->inner &&
         box.starts[time->axis] >= (length_ - 1) * time->inner;
}

void TimeAxes::mark(const Node& node, int operand, const TimeAxis& time) {
  const Value value = operand_of(node, operand);
  if (value.type().constant) {
    constant_inputs_[{&node, operand}] = time;
    return;
  }
  const auto [known, is_new] = values_.emplace(value, time);
  if (known->second != time) refuse_chunks(node, "it relates different frames to each other");
  if (is_new) pending_.push_back(value);
}

void TimeAxes::spread(const Node& node, int operand, const TimeAxis& time) {
  for (int other = 0; other < node.input_count() + node.output_count(); ++other) {
    if (!operand_of(node, other).type().shape.is_static()) refuse_chunks(node, "its shapes depend on data");
  }
  if (node.primitive == &prim::kReshape && operand != 1) return spread_through_reshape(node, operand, time);

  const Labels labels(node);
  const int64_t label = labels[operand][time.axis];
  if (label == Labels::kMixed) {
    if (operand == 0 && takes_last_frame(node)) return;
    const bool reverses =
        node.primitive == &prim::kSlice && node.attributes.get<Dims>("steps")[time.axis] < 0;
    refuse_chunks(node, reverses ? std::string(kBackward) : format("its {} works across frames", node.op));
  }
  for (int other = 0; other < labels.size(); ++other) {
    const auto axis = static_cast<int>(std::ranges::find(labels[other], label) - labels[other].begin());
    // An axis that is broadcast is the same for every frame.
    if (axis < labels[other].size() && dims_of(node, other)[axis] != 1) mark(node, other, {axis, time.inner});
  }
}

/// A reshape keeps the distance in memory from one frame to the next.
void TimeAxes::spread_through_reshape(const Node& node, int operand, const TimeAxis& time) {
  const Dims& from = dims_of(node, operand);
  const int other = operand == 0 ? node.input_count() : 0;
  const Dims& to = dims_of(node, other);
  const int64_t frame_stride = time.inner * from.sub(time.axis + 1, from.size()).product();
  for (int axis = 0; axis < to.size(); ++axis) {
    const int64_t stride = to.sub(axis + 1, to.size()).product();
    if (frame_stride % stride == 0 && stride * to[axis] % (frame_stride * length_) == 0) {
      return mark(node, other, {axis, frame_stride / stride});
    }
  }
  refuse_chunks(node, "its reshape cuts the sequence into pieces");
}

}  // namespace weir
