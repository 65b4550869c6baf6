// TensorArrays and stacks: cells that hold a list for one step. A "flow" only orders the ops that use one.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/list.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir::tensorflow {

namespace {

/// A cell's name goes wherever its handle does, so it also records whether the array may grow.
constexpr std::string_view kGrowingArray = "dynamic-size TensorArray";

Expr contents(const OpContext& op) { return op.builder().read(op[0]); }

bool may_grow(const OpContext& op) { return op.builder().cell_name(op[0]).starts_with(kGrowingArray); }

Expr flow(const OpContext& op) { return op.builder().scalar(0, DType::Float32); }

Exprs store(const OpContext& op, Expr list) {
  op.builder().write(op[0], list);
  return flow(op);
}

Exprs new_array(OpContext& op) {
  const Expr list = ops::list_reserve(op[0], op.attr<DType>("dtype"), op.attr<Shape>("element_shape"));
  const std::string_view kind = op.attr<bool>("dynamic_size") ? kGrowingArray : "TensorArray";
  const Exprs outputs{op.builder().new_cell(format("{} '{}'", kind, op.node().name), list), flow(op)};
  return outputs.sub(0, op.output_count());
}

Exprs size(OpContext& op) { return ops::cast(ops::list_length(contents(op)), DType::Int32); }

Exprs read(OpContext& op) { return ops::list_get(contents(op), op[1]); }

Exprs write(OpContext& op) { return store(op, ops::list_set(contents(op), op[1], op[2], may_grow(op))); }

Exprs gather(OpContext& op) { return ops::list_gather(contents(op), op[1], op.attr<Shape>("element_shape")); }

Exprs scatter(OpContext& op) {
  return store(op, ops::list_scatter(contents(op), op[1], op[2], may_grow(op)));
}

Exprs concat(OpContext& op) {
  auto shape = op.attr<Shape>("element_shape_except0");
  if (shape.has_rank()) {
    Dims dims = shape.dims();
    dims.insert(0, kUnknownDim);
    shape = dims;
  }
  return ops::list_concat(contents(op), 0, shape);
}

Exprs split(OpContext& op) {
  if (!may_grow(op)) {
    ops::assert_that(ops::equal(ops::size_of(op[2]), ops::list_length(contents(op))),
                     ErrorCode::InvalidArgument,
                     "there must be as many lengths as the TensorArray has elements");
  }
  return store(op, ops::list_split(op[1], op[2], 0));
}

Exprs new_stack(OpContext& op) {
  const Expr list = ops::list_reserve(op.builder().index(0), op.attr<DType>("elem_type"), {});
  return op.builder().new_cell(format("stack '{}'", op.node().name), list);
}

Exprs push(OpContext& op) {
  op.builder().write(op[0], ops::list_append(contents(op), op[1]));
  return op[1];
}

Exprs pop(OpContext& op) {
  const Expr list = contents(op);
  const Expr last = ops::list_length(list) - 1;
  const Expr item = ops::list_get(list, last);
  op.builder().write(op[0], ops::list_resize(list, last));
  return item;
}

constexpr auto kOps = std::to_array<OpDef>({
    {"TensorArrayV3(size: int32) -> (handle: handle, flow: float32) {dtype: type, element_shape: shape = "
     "unknown, dynamic_size: bool = false, clear_after_read: bool = true, identical_element_shapes: bool = "
     "false, tensor_array_name: string = ''}",
     new_array},
    {"TensorArraySizeV3(handle: handle, flow_in: float32) -> (size: int32)", size},
    {"TensorArrayReadV3(handle: handle, index: int32, flow_in: float32) -> (value: dtype) {dtype: type}",
     read},
    {"TensorArrayWriteV3(handle: handle, index: int32, value: T, flow_in: float32) -> (flow_out: float32) "
     "{T: type}",
     write, OpRole::Writes},
    {"TensorArrayGatherV3(handle: handle, indices: int32, flow_in: float32) -> (value: dtype) {dtype: type, "
     "element_shape: shape = unknown}",
     gather},
    {"TensorArrayScatterV3(handle: handle, indices: int32, value: T, flow_in: float32) -> (flow_out: "
     "float32) {T: type}",
     scatter, OpRole::Writes},
    {"TensorArrayConcatV3(handle: handle, flow_in: float32) -> (value: dtype, lengths: int64) {dtype: type, "
     "element_shape_except0: shape = unknown}",
     concat},
    {"TensorArraySplitV3(handle: handle, value: T, lengths: int64, flow_in: float32) -> (flow_out: float32) "
     "{T: type}",
     split, OpRole::Writes},
    {"TensorArrayCloseV3(handle: handle) -> ()", nothing},
    {"TensorArrayV2(size: int32) -> (handle: string) {dtype: type, element_shape: shape = unknown, "
     "dynamic_size: bool = false, clear_after_read: bool = true, tensor_array_name: string = ''}",
     new_array},
    {"TensorArraySizeV2(handle: string, flow_in: float32) -> (size: int32)", size},
    {"TensorArrayReadV2(handle: string, index: int32, flow_in: float32) -> (value: dtype) {dtype: type}",
     read},
    {"TensorArrayWriteV2(handle: string, index: int32, value: T, flow_in: float32) -> (flow_out: float32) "
     "{T: type}",
     write, OpRole::Writes},
    {"TensorArrayGatherV2(handle: string, indices: int32, flow_in: float32) -> (value: dtype) {dtype: type, "
     "element_shape: shape = unknown}",
     gather},
    {"TensorArrayScatterV2(handle: string, indices: int32, value: T, flow_in: float32) -> (flow_out: "
     "float32) {T: type}",
     scatter, OpRole::Writes},
    {"TensorArrayConcatV2(handle: string, flow_in: float32) -> (value: dtype, lengths: int64) {dtype: type, "
     "element_shape_except0: shape = unknown}",
     concat},
    {"TensorArraySplitV2(handle: string, value: T, lengths: int64, flow_in: float32) -> (flow_out: float32) "
     "{T: type}",
     split, OpRole::Writes},
    {"TensorArrayCloseV2(handle: string) -> ()", nothing},
    {"StackV2(max_size: int32) -> (handle: handle) {elem_type: type, stack_name: string = ''}", new_stack},
    {"StackPushV2(handle: handle, elem: T) -> (output: T) {T: type, swap_memory: bool = false}", push,
     OpRole::Writes},
    {"StackPopV2(handle: handle) -> (elem: elem_type) {elem_type: type}", pop, OpRole::Writes},
    {"StackCloseV2(handle: handle) -> ()", nothing},
    {"Stack() -> (handle: &string) {elem_type: type, stack_name: string = ''}", new_stack},
    {"StackPush(handle: &string, elem: T) -> (output: T) {T: type, swap_memory: bool = false}", push,
     OpRole::Writes},
    {"StackPop(handle: &string) -> (elem: elem_type) {elem_type: type}", pop, OpRole::Writes},
    {"StackClose(handle: &string) -> ()", nothing},
});

}  // namespace

std::span<const OpDef> tensor_array_ops() { return kOps; }

}  // namespace weir::tensorflow
