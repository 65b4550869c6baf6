// TensorArrays and stacks: cells that hold a list for one step. A "flow" only orders the ops that use one.

#include <array>
#include <set>

#include "formats/model_file.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/builder_state.h"
#include "ops/gradients/backward.h"
#include "ops/list.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir::tensorflow {

namespace {

/// A cell's name goes wherever its handle does, so it also records whether the array may grow.
constexpr std::string_view kGrowingArray = "dynamic-size TensorArray";

constexpr std::string_view kGradientArray = "gradient TensorArray";

Expr contents(const OpContext& op) { return op.builder().read(op[0]); }

bool may_grow(const OpContext& op) { return op.builder().cell_name(op[0]).starts_with(kGrowingArray); }

bool is_gradient(const OpContext& op) { return op.builder().cell_name(op[0]).starts_with(kGradientArray); }

Expr flow(const OpContext& op) { return op.builder().scalar(0, DType::Float32); }

Exprs store(const OpContext& op, Expr list) {
  op.builder().write(op[0], list);
  return flow(op);
}

/// An array has one array of gradients for each differentiation, which is called a source.
std::set<std::string> gradient_sources(const OpContext& op) {
  std::set<std::string> sources;
  const auto* file = dynamic_cast<const ModelFile*>(&op.dialect());
  if (file == nullptr || !file->graph) return sources;
  for (const Node* node : file->graph->nodes()) {
    if (node->op.starts_with("TensorArrayGrad")) sources.insert(node->attributes.get<std::string>("source"));
  }
  return sources;
}

std::string gradient_name(std::string_view array, std::string_view source) {
  return format("{} '{}' of {}", kGradientArray, source, array);
}

/// A loop may be the first to ask for the gradients, so their cells are made with the array's and follow it.
Exprs gradient_array(OpContext& op) {
  Builder& builder = op.builder();
  const std::set<std::string> sources = gradient_sources(op);
  const auto source = op.attr<std::string>("source");
  if (is_gradient(op) || !sources.contains(source))
    unsupported("a TensorArray's gradient in a function, or of second order");
  const int64_t id = builder.cell_id(op[0]) + 1 + std::distance(sources.begin(), sources.find(source));
  const Expr handle = handle_of(builder, id, DType::Handle);
  check(builder.cell_name(handle) == gradient_name(builder.cell_name(op[0]), source), "{} has no gradients",
        builder.cell_name(op[0]));
  if (may_grow(op))
    builder.write(handle, ops::list_resize(builder.read(handle), ops::list_length(contents(op))));
  return Exprs{handle, flow(op)}.sub(0, op.output_count());
}

/// Gradients add up, where other values replace what is there. `write` gives a list with the new ones.
Exprs store_written(const OpContext& op, FunctionRef<Expr(Expr list)> write) {
  const Expr list = contents(op);
  return store(op, is_gradient(op) ? add_gradients(list, write(zero_gradient(list))) : write(list));
}

Exprs new_array(OpContext& op) {
  const Expr list = ops::list_reserve(op[0], op.attr<DType>("dtype"), op.attr<Shape>("element_shape"));
  const std::string_view kind = op.attr<bool>("dynamic_size") ? kGrowingArray : "TensorArray";
  const Exprs outputs{op.builder().new_cell(format("{} '{}'", kind, op.node().name), list), flow(op)};
  for (const std::string& source : gradient_sources(op))
    op.builder().new_cell(gradient_name(op.builder().cell_name(outputs[0]), source), list);
  return outputs.sub(0, op.output_count());
}

Exprs size(OpContext& op) { return ops::cast(ops::list_length(contents(op)), DType::Int32); }

Exprs read(OpContext& op) { return ops::list_get(contents(op), op[1]); }

Exprs write(OpContext& op) {
  if (is_gradient(op) && op[2].shape().is_static()) {
    const Expr sum = ops::list_get(contents(op), op[1], op[2].shape()) + op[2];
    return store(op, ops::list_set(contents(op), op[1], sum));
  }
  return store_written(op, [&](Expr list) { return ops::list_set(list, op[1], op[2], may_grow(op)); });
}

Exprs gather(OpContext& op) { return ops::list_gather(contents(op), op[1], op.attr<Shape>("element_shape")); }

Exprs scatter(OpContext& op) {
  return store_written(op, [&](Expr list) { return ops::list_scatter(list, op[1], op[2], may_grow(op)); });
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
  return store_written(op, [&](Expr /*list*/) { return ops::list_split(op[1], op[2], 0); });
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
    {"TensorArrayGradV3(handle: handle, flow_in: float32) -> (grad_handle: handle, flow_out: float32) "
     "{source: string}",
     gradient_array, OpRole::Writes},
});

}  // namespace

std::span<const OpDef> tensor_array_ops() { return kOps; }

}  // namespace weir::tensorflow
