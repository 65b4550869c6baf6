// The primitive of ops/recurrent.h.

#include "kernels/dense/recurrence.h"

#include <memory>

#include "base/check.h"
#include "ops/batching.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/recurrent.h"
#include "ops/weights.h"

namespace weir {
namespace {

constexpr int kProjected = 0;
constexpr int kWeights = 1;
constexpr int kState = 2;
constexpr int kExtra = 3;

bool has_extra(const Cell& cell) {
  return cell.kind == CellKind::Lstm || cell.kind == CellKind::GruResetAfter;
}
int lengths_input(const Cell& cell) { return has_extra(cell) ? kExtra + 1 : kExtra; }

void expect_shape(const Inference& op, int index, const Dims& shape, std::string_view name) {
  check(op.input(index).shape.is_compatible_with(shape), "expected {} of shape {}, but got {}", name,
        Shape(shape), op.input(index).shape);
}

void infer_recurrence(Inference& op) {
  const Cell& cell = op.attributes().object<Cell>("cell");
  const DType dtype = op.dtype(kProjected);
  for (int index = 0; index < lengths_input(cell); ++index) {
    check(op.dtype(index) == dtype, "a recurrent layer mixes {} and {}", dtype, op.dtype(index));
  }
  const Dims& projected = op.dims(kProjected);
  check(projected.size() == 3 && op.dims(kWeights).size() == 2,
        "expected a sequence and a matrix, but got {} and {}", Shape(projected), op.input(kWeights).shape);
  const int64_t batch = projected[1];
  const int64_t hidden = op.dims(kWeights)[0];
  const int64_t width = hidden == kUnknownDim ? kUnknownDim : checked_multiply(gate_count(cell.kind), hidden);
  match_dims(projected[2], width, "the gates");
  expect_shape(op, kWeights, {hidden, width}, "recurrent weights");
  expect_shape(op, kState, {batch, hidden}, "a hidden state");
  if (cell.kind == CellKind::Lstm) expect_shape(op, kExtra, {batch, hidden}, "a cell state");
  if (cell.kind == CellKind::GruResetAfter) expect_shape(op, kExtra, {hidden}, "a candidate bias");
  if (op.input_count() > lengths_input(cell))
    expect_shape(op, lengths_input(cell), {batch}, "sequence lengths");
  op.result(dtype, Dims{projected[0], batch, hidden});
  op.result(dtype, Dims{batch, hidden});
  if (cell.kind == CellKind::Lstm) op.result(dtype, Dims{batch, hidden});
}

Kernel bind_recurrence(Binding& binding) {
  const Cell& cell = binding.attributes().object<Cell>("cell");
  const Dims& x_strides = binding.input(kProjected).strides();
  const Tensor& y = binding.output();
  const RecurrenceShape shape{cell,
                              y.shape()[0],
                              y.shape()[1],
                              y.shape()[2],
                              {x_strides[0], x_strides[1]},
                              {y.strides()[0], y.strides()[1]},
                              has_half_weights(binding)};
  binding.flops =
      2 * static_cast<double>(y.size()) * static_cast<double>(gate_count(cell.kind) * shape.hidden);
  const auto recurrence = std::make_shared<const Recurrence>(shape);
  const int64_t row_stride = binding.input(kWeights).strides()[0];
  const int64_t column_stride = binding.input(kWeights).strides()[1];
  const Packed weights = pack_weights(
      binding, cell.kind == CellKind::Gru ? "gates, then candidate" : "gates", recurrence->packed_bytes(),
      [=](const float* from, float* to) { recurrence->pack(from, row_stride, column_stride, to); });
  const Scratch scratch = binding.scratch(recurrence->scratch_bytes());
  const bool reads_extra = has_extra(cell);
  const bool is_lstm = cell.kind == CellKind::Lstm;
  const int lengths = lengths_input(cell);
  return [=](const Buffers& buffers) {
    recurrence->run({.projected = buffers.in<float>(kProjected),
                     .weights = weights.get<float>(buffers),
                     .h = buffers.in<float>(kState),
                     .extra = reads_extra ? buffers.in<float>(kExtra) : nullptr,
                     .lengths = lengths < buffers.input_count ? buffers.in<int64_t>(lengths) : nullptr,
                     .y = buffers.out<float>(0),
                     .last_h = buffers.out<float>(1),
                     .last_c = is_lstm ? buffers.out<float>(2) : nullptr},
                    buffers.scratch<float>(scratch), buffers.workers);
  };
}

bool recurrence_reads(const Attributes& /*attributes*/, int index, DType /*dtype*/, const Layout& layout) {
  return index == kWeights || (index == kProjected && layout.has_dense_rows());
}

bool recurrence_writes(const Attributes& /*attributes*/, int /*index*/, DType /*dtype*/,
                       const Layout& layout) {
  return layout.rank() == 3 && layout.has_dense_rows();
}

Exprs batch_recurrence(const Batching& op) {
  const bool has_bias = op.attributes().object<Cell>("cell").kind == CellKind::GruResetAfter;
  if (op.is_batched(kWeights) || (has_bias && op.is_batched(kExtra))) return {};
  Exprs inputs = op.inputs();
  inputs[kProjected] = ops::merge_axes(ops::move_axis(op.as_batch(kProjected), 0, 1), 1, 3);
  for (int index = kState; index < op.input_count(); ++index) {
    if (index != kExtra || !has_bias) inputs[index] = ops::merge_axes(op.as_batch(index), 0, 2);
  }
  const Expr rows = ops::dim_of(op.input(kState), -2);
  Exprs results = op.apply(inputs, op.attributes());
  results[0] = ops::move_axis(op.split_batch(results[0], 1, rows), 1, 0);
  for (size_t index = 1; index < results.size(); ++index)
    results[index] = op.split_batch(results[index], 0, rows);
  return results;
}

}  // namespace

const Primitive prim::kRecurrence{.name = "recurrence",
                                  .infer = infer_recurrence,
                                  .bind = bind_recurrence,
                                  .reads = recurrence_reads,
                                  .writes = recurrence_writes,
                                  .computes_in_f32 = true,
                                  .batch = batch_recurrence};

}  // namespace weir
