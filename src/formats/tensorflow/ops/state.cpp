// Resource and reference variables, and their checkpoints.

#include <array>

#include "formats/tensorflow/ops/checkpoints.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {

namespace {

/// A node that is bound to no variable makes one that lasts for the step.
Expr own_cell(OpContext& op) {
  return op.node().variable ? op.variable()
                            : op.builder().new_cell(format("variable '{}'", op.node().name), {});
}

Exprs resource_variable(OpContext& op) { return own_cell(op); }

Exprs reference_variable(OpContext& op) { return op.builder().retype_handle(own_cell(op), DType::Reference); }

Exprs read_variable(OpContext& op) {
  const Expr value = op.builder().read(op[0]);
  const auto expected = op.attr<DType>("dtype");
  const DType dtype = value.type().dtype;
  check(dtype == expected || dtype == DType::Unknown, "{} holds {}, not {}", op.builder().cell_name(op[0]),
        dtype, expected);
  return value;
}

Exprs take_value(OpContext& op) { return op.builder().read(op[0]); }

Exprs is_initialized(OpContext& op) {
  return op.builder().scalar(op.builder().peek(op[0]) ? 1 : 0, DType::Bool);
}

Exprs variable_shape(OpContext& op) {
  return ops::cast(ops::shape_of(op.builder().read(op[0])), op.attr<DType>("out_type"));
}

Exprs assign(OpContext& op) {
  const Variable* variable = op.variable_of(op[0]);
  if (variable == nullptr) return assign_first_input(op, op[1]);
  const ValueType& type = op[1].type();
  check((type.dtype == variable->dtype || type.dtype == DType::Unknown) &&
            type.shape.is_compatible_with(variable->shape),
        "variable '{}' is {}{}, so it cannot take {}", variable->id, variable->dtype, variable->shape, type);
  return assign_first_input(op, ops::ensure_shape(op[1], variable->shape));
}

template <Expr (*kCombine)(Expr, Expr)>
Exprs update(OpContext& op) {
  const Expr value = op.builder().read(op[0]);
  return assign_first_input(op, kCombine(value, ops::ensure_shape(op[1], value.shape())));
}

Exprs count_up_to(OpContext& op) {
  const Expr count = op.builder().read(op[0]);
  const auto limit = op.attr<int64_t>("limit");
  ops::assert_that(ops::less(ops::cast(count, DType::Int64), op.builder().index(limit)),
                   ErrorCode::OutOfRange, format("the count has reached its limit of {}", limit));
  op.builder().write(op[0], count + 1);
  return count;
}

Exprs destroy(OpContext& op) {
  op.builder().write(op[0], {});
  return {};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"VarHandleOp() -> (resource: handle) {container: string = '', shared_name: string = '', debug_name: "
     "string = '', dtype: type, shape: shape, allowed_devices: list(string) = []}",
     resource_variable},
    {"ReadVariableOp(resource: handle) -> (value: dtype) {dtype: type}", read_variable},
    {"VarIsInitializedOp(resource: handle) -> (is_initialized: bool)", is_initialized},
    {"VariableShape(input: handle) -> (output: out_type) {out_type: type = int32}", variable_shape},
    {"AssignVariableOp(resource: handle, value: dtype) -> () {dtype: type, validate_shape: bool = false}",
     assign, OpRole::Writes},
    {"AssignAddVariableOp(resource: handle, value: dtype) -> () {dtype: type}", update<ops::add>,
     OpRole::Writes},
    {"AssignSubVariableOp(resource: handle, value: dtype) -> () {dtype: type}", update<ops::subtract>,
     OpRole::Writes},
    {"ResourceCountUpTo(resource: handle) -> (output: T) {limit: int, T: type}", count_up_to, OpRole::Writes},
    {"DestroyResourceOp(resource: handle) -> () {ignore_lookup_error: bool = true}", destroy, OpRole::Writes},
    {"DisableCopyOnRead(resource: handle) -> ()", nothing},
    {"Variable() -> (ref: &dtype) {shape: shape, dtype: type, container: string = '', shared_name: string = "
     "''}",
     reference_variable},
    {"VariableV2() -> (ref: &dtype) {shape: shape, dtype: type, container: string = '', shared_name: string "
     "= ''}",
     reference_variable},
    {"TemporaryVariable() -> (ref: &dtype) {shape: shape, dtype: type, var_name: string = ''}",
     reference_variable},
    {"DestroyTemporaryVariable(ref: &T) -> (value: T) {T: type, var_name: string}", take_value},
    {"IsVariableInitialized(ref: &dtype) -> (is_initialized: bool) {dtype: type}", is_initialized},
    {"Assign(ref: &T, value: T) -> (output_ref: &T) {T: type, validate_shape: bool = true, use_locking: bool "
     "= true}",
     assign, OpRole::Writes},
    {"AssignAdd(ref: &T, value: T) -> (output_ref: &T) {T: type, use_locking: bool = false}",
     update<ops::add>, OpRole::Writes},
    {"AssignSub(ref: &T, value: T) -> (output_ref: &T) {T: type, use_locking: bool = false}",
     update<ops::subtract>, OpRole::Writes},
    {"CountUpTo(ref: &T) -> (output: T) {limit: int, T: type}", count_up_to, OpRole::Writes},
    {"RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> (tensors: dtypes) "
     "{dtypes: list(type)}",
     restore_tensors},
    {"SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes) -> () {dtypes: "
     "list(type)}",
     save_tensors},
    {"MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string) -> () {delete_old_dirs: "
     "bool = true, allow_missing_files: bool = false}",
     merge_checkpoints},
    {"ShardedFilename(basename: string, shard: int32, num_shards: int32) -> (filename: string)",
     sharded_filename},
});

}  // namespace

std::span<const OpDef> state_ops() { return kOps; }

}  // namespace weir::tensorflow
