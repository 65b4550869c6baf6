#include <array>

#include "formats/tensorflow/export/rules.h"
#include "ops/vocabulary.h"

namespace weir::tensorflow {

namespace {

using namespace ops;
using Context = const ExportContext&;

Expr int32(Expr x) { return cast(x, DType::Int32); }

/// An unknown rank is a scalar.
Expr shape_tensor(Context op, const Shape& shape) {
  return shape.has_rank() ? int32s(op.builder(), shape.dims()) : op.builder().scalar(-1, DType::Int32);
}

Expr shape_of_rows(Context op) {
  const Shape& shape = op.result().shape;
  return shape_tensor(op, shape.has_rank() ? Shape(shape.dims().sub(1, shape.rank())) : shape);
}

Exprs export_reserve(Context op) {
  const auto dtype = op.attr<DType>("dtype");
  if (dtype == DType::Unknown) return {};
  return op.emit("TensorListReserve", {shape_tensor(op, op.attr<Shape>("element_shape")), int32(op[0])},
                 {{"element_dtype", dtype}});
}

Exprs export_set(Context op) {
  return op.emit("TensorListSetItem", {op[0], int32(op[1]), op[2]},
                 {{"resize_if_index_out_of_bounds", op.attr<bool>("grows")}});
}

Exprs export_concat(Context op) {
  if (op.attr<int64_t>("axis") != 0) return {};
  return op.emit_all("TensorListConcatV2",
                     {op[0], shape_tensor(op, op.attr<Shape>("element_shape")), op.builder().ints(Dims{})},
                     {}, {op.result(0), op.result(1)});
}

Exprs export_split(Context op) {
  if (op.attr<int64_t>("axis") != 0) return {};
  return op.emit("TensorListSplit", {op[0], shape_tensor(op, {}), op[1]});
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"list_reserve", export_reserve},
    {"list_length",
     [](Context op) -> Exprs {
       return cast(op.emit_as({DType::Int32, Shape::scalar()}, "TensorListLength", op[0]), DType::Int64);
     }},
    {"list_unstack",
     [](Context op) -> Exprs { return op.emit("TensorListFromTensor", {op[0], shape_tensor(op, {})}); }},
    {"list_get",
     [](Context op) -> Exprs {
       return op.emit("TensorListGetItem", {op[0], int32(op[1]), shape_tensor(op, op.result().shape)});
     }},
    {"list_set", export_set},
    {"list_resize", [](Context op) -> Exprs { return op.emit("TensorListResize", {op[0], int32(op[1])}); }},
    {"list_stack",
     [](Context op) -> Exprs { return op.emit("TensorListStack", {op[0], shape_of_rows(op)}); }},
    {"list_gather",
     [](Context op) -> Exprs {
       return op.emit("TensorListGather", {op[0], int32(op[1]), shape_of_rows(op)});
     }},
    {"list_scatter",
     [](Context op) -> Exprs {
       return op.emit("TensorListScatterIntoExistingList", {op[0], op[2], int32(op[1])});
     }},
    {"list_concat", export_concat},
    {"list_split", export_split},
});

}  // namespace

std::span<const ExportRule> list_rules() { return kRules; }

}  // namespace weir::tensorflow
