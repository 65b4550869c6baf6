#include "transform/export/operands.h"

#include "ops/elementwise_primitives.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/vocabulary.h"

namespace weir {

SliceOperands::SliceOperands(const ExportContext& op) {
  const Dims all_steps = op.attr<Dims>("steps");
  Dims cut;
  for (int axis = 0; axis < all_steps.size(); ++axis) {
    const Expr last = ops::take(op[2], 0, axis);
    const int64_t size = op[0].dims()[axis];
    const bool reaches_end =
        last.is_constant() && last.to_int() >= (size == kUnknownDim ? ops::kPastEnd : size);
    if (all_steps[axis] != 1 || !ops::take(op[1], 0, axis).is_all(0) || !reaches_end) cut.push_back(axis);
  }
  if (cut.empty()) cut.push_back(0);
  axes = op.builder().ints(cut);
  begin = ops::gather(ops::cast(op[1], DType::Int64), axes, 0);
  end = ops::gather(ops::cast(op[2], DType::Int64), axes, 0);
  steps = op.builder().ints(all_steps.pick(cut));
}

bool pads_by_less_than_size(const ExportContext& op) {
  for (const Expr amounts : {op[1], op[2]}) {
    if (!amounts.is_constant()) return false;
    int axis = 0;
    for (const int64_t amount : amounts.ints()) {
      const int64_t size = op[0].dims()[axis++];
      if (amount < 0 || (amount > 0 && amount >= size)) return false;
    }
  }
  return true;
}

std::optional<RecurrentOperands> RecurrentOperands::of(const ExportContext& op) {
  const Cell& cell = op.object<Cell>("cell");
  const bool has_extra = cell.kind == CellKind::Lstm || cell.kind == CellKind::GruResetAfter;
  if (cell != Cell{.kind = cell.kind, .reverse = cell.reverse} || op[has_extra ? 4 : 3]) return std::nullopt;
  const int64_t width = op[1].dim(1);
  RecurrentOperands layer{.cell = cell, .hidden = op[1].dim(0), .x = op[0], .state = op[2]};
  layer.recurrent_weights = ops::matrix_transpose(op[1]);
  if (cell.kind == CellKind::Lstm) layer.state.push_back(op[3]);
  if (cell.kind == CellKind::GruResetAfter) layer.candidate_bias = op[3];

  layer.bias = ops::broadcast_to(like(op[0], 0), Dims{width});
  if (is(layer.x, ElementOp::Add) && layer.x.input(1).shape() == layer.bias.shape() &&
      layer.x.input(0).shape() == layer.x.shape()) {
    layer.bias = layer.x.input(1);
    layer.x = layer.x.input(0);
  }
  if (layer.x.is(prim::kMatMul) && layer.x.input(1).rank() == 2) {
    layer.input_weights = ops::matrix_transpose(layer.x.input(1));
    layer.x = layer.x.input(0);
  } else {
    const Expr places = ops::arange(op.builder().index(width));
    layer.input_weights = ops::cast(ops::equal(ops::expand_dims(places, {1}), places), op[0].dtype());
  }
  return layer;
}

Expr relu_operand(const ExportContext& op) {
  for (const int side : {0, 1}) {
    const bool is_zero = op[side].shape() == Shape::scalar() && op[side].is_all(0);
    if (is_zero && op[side].dtype() == DType::Float32) return op[1 - side];
  }
  return {};
}

ValueType with_unit_axis(const ValueType& type, int axis) {
  Dims dims = type.shape.dims();
  dims.insert(axis, 1);
  return {type.dtype, dims};
}

}  // namespace weir
