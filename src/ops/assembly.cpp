// Ops whose result is put together from copies of their inputs.

#include <algorithm>

#include "base/check.h"
#include "ops/batching.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"

namespace weir {
namespace {

using ops::PadMode;

void infer_concat(Inference& in) {
  const int axis = in.attributes().get<int>("axis");
  Shape others;
  int64_t total = 0;
  for (int i = 0; i < in.input_count(); ++i) {
    const Shape& shape = in.input(i).shape;
    Dims dims = shape.dims();
    int64_t size = kUnknownDim;
    if (shape.has_rank()) {
      check(axis < dims.size(), "cannot join {} along axis {}", in.input(i), axis);
      size = std::exchange(dims[axis], kUnknownDim);
      check(others.is_compatible_with(dims), "cannot join {} and {} along axis {}", in.input(0), in.input(i),
            axis);
      others = others.refined_by(dims);
    }
    total = total == kUnknownDim || size == kUnknownDim ? kUnknownDim : checked_add(total, size);
  }
  Dims dims = others.dims();
  dims[axis] = total;
  in.result(in.common_dtype(), others.has_rank() ? Shape(dims) : Shape());
}

Exprs simplify_concat(const Application& app) {
  const int axis = app.attributes.get<int>("axis");
  Exprs parts = app.inputs;
  std::erase_if(parts, [&](Expr part) { return part.shape().is_static() && part.dims()[axis] == 0; });
  if (parts.size() == 1 && parts[0].shape() == app.results[0].shape) return parts;
  const bool drops_parts = parts.size() > 1 && parts.size() < app.inputs.size();
  return drops_parts ? ops::concat(parts, axis) : Exprs{};
}

std::vector<Piece> concat_pieces(const Binding& binding) {
  const int axis = binding.attributes().get<int>("axis");
  const Dims& strides = binding.output().strides();
  std::vector<Piece> pieces;
  pieces.reserve(binding.input_count());
  int64_t start = 0;
  for (int i = 0; i < binding.input_count(); ++i) {
    const Dims& shape = binding.input(i).shape();
    pieces.push_back({i, binding.layout(i), {shape, strides, start * strides[axis]}});
    start += shape[axis];
  }
  return pieces;
}

void infer_pad(Inference& in) {
  Dims dims = in.dims(0);
  const std::vector<int64_t> before = in.ints(1);
  const std::vector<int64_t> after = in.ints(2);
  check(std::ssize(before) == dims.size() && std::ssize(after) == dims.size(),
        "{} needs {} amounts of padding on each side, but got {} and {}", in.input(0), dims.size(),
        before.size(), after.size());
  check(in.dtype(3) == in.dtype(0), "cannot pad {} with {}", in.input(0), in.input(3));
  const bool repeats_input = in.attributes().object<PadMode>("mode") != PadMode::Constant;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == kUnknownDim || before[axis] == kUnknownInt || after[axis] == kUnknownInt) {
      dims[axis] = kUnknownDim;
      continue;
    }
    const int64_t kept =
        checked_add(dims[axis] + std::min<int64_t>(before[axis], 0), std::min<int64_t>(after[axis], 0));
    dims[axis] = checked_add(checked_add(dims[axis], before[axis]), after[axis]);
    check(dims[axis] >= 0 && (kept > 0 || dims[axis] == 0 || !repeats_input),
          "cannot pad axis {} of {} by {} and {}", axis, in.input(0), before[axis], after[axis]);
  }
  in.result(in.dtype(0), dims);
}

Exprs simplify_pad(const Application& app) {
  return app.inputs[1].is_all(0) && app.inputs[2].is_all(0) ? Exprs{app.inputs[0]} : Exprs{};
}

/// Part of one axis of a padded result: `count` elements that come from `from`, every `step`.
struct Segment {
  int64_t count, from, step;
};

/// Where position `i` of an endlessly padded axis comes from, and how far the run that starts there goes.
Segment repeated_segment(PadMode mode, int64_t i, int64_t size) {
  if (i >= 0 && i < size) return {size - i, i, 1};
  if (mode == PadMode::Edge || size == 1)
    return i < 0 ? Segment{-i, 0, 0} : Segment{ops::kPastEnd, size - 1, 0};
  const int64_t forward = mode == PadMode::Reflect ? size - 1 : size;
  const int64_t period = mode == PadMode::Wrap ? size : 2 * forward;
  const int64_t phase = (i % period + period) % period;
  if (phase < forward) return {forward - phase, phase, 1};
  return {period - phase, size - 1 - (phase - forward), -1};
}

std::vector<Piece> repeating_pad_pieces(const Binding& binding, PadMode mode) {
  const Tensor& x = binding.input(0);
  const Tensor& output = binding.output();
  std::vector<Piece> pieces{{0, binding.layout(0), {output.shape(), output.strides()}}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = binding.input(1).data<int64_t>()[axis];
    const int64_t cropped = std::max<int64_t>(-before, 0);
    const int64_t size =
        x.shape()[axis] - cropped + std::min<int64_t>(binding.input(2).data<int64_t>()[axis], 0);
    std::vector<Piece> finer;
    for (int64_t to = 0; to < output.shape()[axis];) {
      const Segment segment = repeated_segment(mode, to - before - cropped, size);
      const int64_t count = std::min(segment.count, output.shape()[axis] - to);
      for (Piece piece : pieces) {
        piece.from.shape[axis] = piece.to.shape[axis] = count;
        piece.from.offset += (cropped + segment.from) * piece.from.strides[axis];
        piece.from.strides[axis] *= segment.step;
        piece.to.offset += to * piece.to.strides[axis];
        finer.push_back(piece);
      }
      to += count;
    }
    pieces = std::move(finer);
  }
  return pieces;
}

std::vector<Piece> pad_pieces(const Binding& binding) {
  const PadMode mode = binding.attributes().object<PadMode>("mode");
  if (mode != PadMode::Constant) return repeating_pad_pieces(binding, mode);
  const int rank = binding.output().rank();
  std::vector<Piece> pieces;
  // Shrinks to the interior as the borders are peeled off, axis by axis.
  Piece rest{0, binding.layout(0), {binding.output().shape(), binding.output().strides()}};
  const auto fill = [&](int axis, int64_t start, int64_t count) {
    Layout border = rest.to;
    border.shape[axis] = count;
    border.offset += start * border.strides[axis];
    if (count > 0) pieces.push_back({3, {border.shape, Dims::filled(rank, 0)}, border});
  };
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = rest.to.shape[axis];
    const int64_t before = binding.input(1).data<int64_t>()[axis];
    const int64_t first = std::clamp<int64_t>(before, 0, size);
    const int64_t last = std::clamp(before + rest.from.shape[axis], first, size);
    fill(axis, 0, first);
    fill(axis, last, size - last);
    if (first == last) return pieces;
    rest.from.shape[axis] = rest.to.shape[axis] = last - first;
    rest.from.offset += (first - before) * rest.from.strides[axis];
    rest.to.offset += first * rest.to.strides[axis];
  }
  pieces.push_back(rest);
  return pieces;
}

Exprs batch_concat(const Batching& op) {
  Exprs parts;
  for (int i = 0; i < op.input_count(); ++i) parts.push_back(op.as_batch(i));
  return ops::concat(parts, op.attributes().get<int>("axis") + 1);
}

Exprs batch_pad(const Batching& op) {
  if (!op.only_first_is_batched()) return {};
  const Expr none = op.builder().index(0);
  return op.apply(
      {op.input(0), ops::join_ints({none, op.input(1)}), ops::join_ints({none, op.input(2)}), op.input(3)},
      op.attributes());
}

}  // namespace

const Primitive prim::kConcat{
    .name = "concat",
    .infer = infer_concat,
    .simplify = simplify_concat,
    .pieces = concat_pieces,
    .batch = batch_concat,
    .gradient = gradients::concat,
};

const Primitive prim::kPad{
    .name = "pad",
    .infer = infer_pad,
    .simplify = simplify_pad,
    .pieces = pad_pieces,
    .value_inputs = 0b110,
    .batch = batch_pad,
    .gradient = gradients::pad,
};

namespace ops {

Expr concat(const Exprs& parts, int64_t axis) {
  check(!parts.empty(), "there is nothing to join");
  const auto ranked = std::ranges::find_if(parts, [](Expr part) { return part.shape().has_rank(); });
  const int position = (ranked == parts.end() ? parts[0] : *ranked).axis(axis);
  return parts[0].builder().apply(prim::kConcat, parts, {{"axis", position}});
}

Expr stack(const Exprs& parts, int64_t axis) {
  Exprs expanded;
  for (const Expr& part : parts) expanded.push_back(expand_dims(part, {axis}));
  return concat(expanded, axis);
}

Expr pad(Expr x, Expr before, Expr after, PadMode mode, Expr fill) {
  Builder& builder = x.builder();
  fill = fill ? reshape(fill, Dims{}) : builder.constant(Tensor::zeros(x.dtype(), {}));
  return builder.apply(prim::kPad, {x, join_ints(before), join_ints(after), fill},
                       {{"mode", Attribute::object(mode)}});
}

Expr pad(Expr x, const Dims& before, const Dims& after, PadMode mode, Expr fill) {
  return pad(x, x.builder().ints(before), x.builder().ints(after), mode, fill);
}

}  // namespace ops
}  // namespace weir
