// TensorList and Optional, which are values.

#include <algorithm>
#include <array>

#include "formats/tensorflow/ops/families.h"
#include "ops/list.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir::tensorflow {

namespace {

/// The scalar -1 stands for an unknown rank, and an entry of -1 for an unknown dimension.
Shape element_shape(Expr shape) {
  if (shape.rank() == 0) return {};
  Dims dims(shape.ints());
  check(std::ranges::all_of(dims, [](int64_t dim) { return dim >= kUnknownDim; }), "{} is not a shape", dims);
  return dims;
}

DType element_dtype(const OpContext& op) { return op.attr<DType>("element_dtype"); }

Expr reserve(const OpContext& op, Expr length, Expr shape) {
  return ops::list_reserve(length, element_dtype(op), element_shape(shape));
}

Exprs empty_list(OpContext& op) { return reserve(op, op.builder().index(0), op[0]); }

Exprs reserve_list(OpContext& op) { return reserve(op, op[1], op[0]); }

Exprs from_tensor(OpContext& op) { return ops::list_unstack(op[0]); }

Exprs length(OpContext& op) { return ops::cast(ops::list_length(op[0]), DType::Int32); }

Exprs shape_of_elements(OpContext& op) {
  const auto dtype = op.attr<DType>("shape_type");
  const auto& list = op[0].type().list;
  if (!list) throw NotYetKnown(op[0].type().sources);
  if (!list->element_shape.has_rank()) return op.builder().scalar(-1, dtype);
  return ops::cast(op.builder().ints(list->element_shape.dims()), dtype);
}

Exprs get_item(OpContext& op) { return ops::list_get(op[0], op[1], element_shape(op[2])); }

Exprs set_item(OpContext& op) {
  return ops::list_set(op[0], op[1], op[2], op.attr<bool>("resize_if_index_out_of_bounds"));
}

Exprs pop_back(OpContext& op) {
  const Expr last = ops::list_length(op[0]) - 1;
  const Expr item = ops::list_get(op[0], last, element_shape(op[1]));
  return {ops::list_resize(op[0], last), item};
}

Exprs stack(OpContext& op) {
  const Expr stacked = ops::list_stack(op[0], element_shape(op[1]));
  const auto count = op.attr<int64_t>("num_elements");
  if (count < 0 || !stacked.shape().has_rank()) return stacked;
  Dims dims = Dims::filled(stacked.rank(), kUnknownDim);
  dims[0] = count;
  return ops::ensure_shape(stacked, dims);
}

Exprs concat(OpContext& op) {
  return ops::list_concat(op[0], 0, op[1] ? element_shape(op[1]) : op.attr<Shape>("element_shape"));
}

Exprs split(OpContext& op) { return ops::list_split(op[0], op[2], 0); }

Exprs gather(OpContext& op) { return ops::list_gather(op[0], op[1], element_shape(op[2])); }

/// With no length given, or -1, the list is as long as the indices need.
Exprs scatter(OpContext& op) {
  const bool grows = !op[3] || op[3].to_int() < 0;
  return ops::list_scatter(reserve(op, grows ? op.builder().index(0) : op[3], op[2]), op[1], op[0], grows);
}

Exprs scatter_into(OpContext& op) { return ops::list_scatter(op[0], op[2], op[1], true); }

// An optional is a list of its components, which is empty if it has no value.

Exprs no_value(OpContext& op) { return ops::list_of(op.builder(), {}, DType::Unknown); }

Exprs some_value(OpContext& op) { return ops::list_of(op.builder(), op.inputs(), op[0].dtype()); }

Exprs has_value(OpContext& op) { return ops::cast(ops::list_length(op[0]), DType::Bool); }

Exprs get_value(OpContext& op) {
  Exprs components;
  for (int index = 0; index < op.output_count(); ++index)
    components.push_back(ops::list_get(op[0], op.builder().index(index)));
  return components;
}

constexpr auto kOps = std::to_array<OpDef>({
    {"EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> (handle: list) {element_dtype: "
     "type, shape_type: type}",
     empty_list},
    {"TensorListReserve(element_shape: shape_type, num_elements: int32) -> (handle: list) {element_dtype: "
     "type, shape_type: type}",
     reserve_list},
    {"TensorListFromTensor(tensor: element_dtype, element_shape: shape_type) -> (output_handle: list) "
     "{element_dtype: type, shape_type: type}",
     from_tensor},
    {"TensorListLength(input_handle: list) -> (length: int32)", length},
    {"TensorListElementShape(input_handle: list) -> (element_shape: shape_type) {shape_type: type}",
     shape_of_elements},
    {"TensorListGetItem(input_handle: list, index: int32, element_shape: int32) -> (item: element_dtype) "
     "{element_dtype: type}",
     get_item},
    {"TensorListSetItem(input_handle: list, index: int32, item: element_dtype) -> (output_handle: list) "
     "{element_dtype: type, resize_if_index_out_of_bounds: bool = false}",
     set_item},
    {"TensorListPushBack(input_handle: list, tensor: element_dtype) -> (output_handle: list) {element_dtype: "
     "type}",
     binary<ops::list_append>},
    {"TensorListPopBack(input_handle: list, element_shape: int32) -> (output_handle: list, tensor: "
     "element_dtype) {element_dtype: type}",
     pop_back},
    {"TensorListResize(input_handle: list, size: int32) -> (output_handle: list)", binary<ops::list_resize>},
    {"TensorListStack(input_handle: list, element_shape: int32) -> (tensor: element_dtype) {element_dtype: "
     "type, num_elements: int = -1}",
     stack},
    {"TensorListConcat(input_handle: list) -> (tensor: element_dtype, lengths: int64) {element_dtype: type, "
     "element_shape: shape = unknown}",
     concat},
    {"TensorListConcatV2(input_handle: list, element_shape: shape_type, leading_dims: int64) -> (tensor: "
     "element_dtype, lengths: int64) {element_dtype: type, shape_type: type}",
     concat},
    {"TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64) -> (output_handle: "
     "list) {element_dtype: type, shape_type: type}",
     split},
    {"TensorListGather(input_handle: list, indices: int32, element_shape: int32) -> (values: element_dtype) "
     "{element_dtype: type}",
     gather},
    {"TensorListScatter(tensor: element_dtype, indices: int32, element_shape: shape_type) -> (output_handle: "
     "list) {element_dtype: type, shape_type: type}",
     scatter},
    {"TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: "
     "int32) -> (output_handle: list) {element_dtype: type, shape_type: type}",
     scatter},
    {"TensorListScatterIntoExistingList(input_handle: list, tensor: element_dtype, indices: int32) -> "
     "(output_handle: list) {element_dtype: type}",
     scatter_into},
    {"OptionalNone() -> (optional: list)", no_value},
    {"OptionalFromValue(components: Toutput_types) -> (optional: list) {Toutput_types: list(type)}",
     some_value},
    {"OptionalHasValue(optional: list) -> (has_value: bool)", has_value},
    {"OptionalGetValue(optional: list) -> (components: output_types) {output_types: list(type), "
     "output_shapes: list(shape)}",
     get_value},
});

}  // namespace

std::span<const OpDef> tensor_list_ops() { return kOps; }

}  // namespace weir::tensorflow
