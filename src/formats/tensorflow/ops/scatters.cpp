// Gathers, and scatters into tensors and variables.

#include <array>
#include <limits>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/strings.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// With no `axis`, gathers along the first axis that is not a batch axis.
Expr gather_batched(OpContext& op, Expr x, Expr axis) {
  int batch_dims = op.attr<int>("batch_dims");
  if (batch_dims < 0) batch_dims += op[1].rank();
  return gather(x, op[1], axis ? axis.to_int() : batch_dims, batch_dims, OutOfRange::Error);
}

struct Addresses {
  Expr indices;
  OutOfRange out_of_range;
};

/// Applies "bad_indices_policy". TensorFlow counts no index from the end, so a negative one is bad too.
Addresses addresses_of(const OpContext& op, Expr indices) {
  const auto policy = op.has("bad_indices_policy") ? op.attr<std::string>("bad_indices_policy") : "";
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR") return {indices, OutOfRange::Error};
  check(policy == "IGNORE", "unknown bad_indices_policy '{}'", policy);
  const Expr beyond = op.builder().index(std::numeric_limits<int64_t>::max());
  return {where(less(indices, like(indices, 0)), beyond, as_indices(indices)), OutOfRange::WrapOrZero};
}

Expr gather_addressed(OpContext& op, Expr x) {
  const auto [indices, out_of_range] = addresses_of(op, op[1]);
  return gather_nd(x, indices, 0, out_of_range);
}

Expr scatter_addressed(OpContext& op, Expr x, Expr given, Expr updates, Combine combine) {
  // A vector of indices with an update for each names rows, not one element.
  const bool names_rows = given.rank() == 1 && updates.rank() == x.rank();
  const auto [indices, out_of_range] = addresses_of(op, names_rows ? row_addresses(given) : given);
  return scatter_nd(x, indices, updates, combine, out_of_range);
}

/// One scalar may stand for all the updates.
Expr scatter_rows(Expr x, Expr indices, Expr updates, Combine combine) {
  if (updates.rank() == 0)
    updates = broadcast_to(updates, join_ints({shape_of(indices), trailing_shape(x, 1)}));
  return scatter_nd(x, row_addresses(indices), updates, combine, OutOfRange::Error);
}

/// Strings add by joining, so those for one element are laid side by side first.
Expr join_scattered_strings(OpContext& op) {
  const Expr size = reduce(Reduction::Product, as_indices(op[2]), {0});
  // Elements count from one, because an index that is ignored gives zero.
  const auto [indices, out_of_range] = addresses_of(op, op[0]);
  const Expr targets = flattened(gather_nd(reshape(arange(size) + 1, op[2]), indices, 0, out_of_range));
  const Exprs sorted = top_k(targets, size_of(targets), 0, false);
  const Expr turns = places_among_equals(sorted[0]);
  const Expr table = scatter_nd(zeros(DType::String, join_ints({size + 1, count_covering(turns)})),
                                stack({sorted[0], turns}, 1), gather(flattened(op[1]), sorted[1], 0));
  return reshape(slice(join_last_axis(table, ""), 0, 1, kPastEnd), op[2]);
}

Exprs scatter_into_zeros(OpContext& op) {
  if (op[1].dtype() == DType::String) return join_scattered_strings(op);
  return scatter_addressed(op, zeros(op[1].dtype(), op[2]), op[0], op[1], Combine::Add);
}

template <Combine kCombine>
Exprs update_tensor(OpContext& op) {
  return scatter_addressed(op, op[0], op[1], op[2], kCombine);
}

/// Gives a new tensor. No other node sees a change to the input.
template <Combine kCombine>
Exprs update_tensor_rows(OpContext& op) {
  return scatter_rows(op[0], op[1], op[2], kCombine);
}

template <Combine kCombine>
Exprs update_variable(OpContext& op) {
  return assign_first_input(op, scatter_addressed(op, op.builder().read(op[0]), op[1], op[2], kCombine));
}

template <Combine kCombine>
Exprs update_variable_rows(OpContext& op) {
  return assign_first_input(op, scatter_rows(op.builder().read(op[0]), op[1], op[2], kCombine));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Gather(params: Tparams, indices: Tindices) -> (output: Tparams) {validate_indices: bool = true, "
     "Tparams: type, Tindices: type}",
     [](OpContext& op) -> Exprs { return gather(op[0], op[1], 0, 0, OutOfRange::Error); }},
    {"GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> (output: Tparams) "
     "{batch_dims: int = 0, Tparams: type, Tindices: type, Taxis: type}",
     [](OpContext& op) -> Exprs { return gather_batched(op, op[0], op[2]); }},
    {"GatherNd(params: Tparams, indices: Tindices) -> (output: Tparams) {Tparams: type, Tindices: type, "
     "bad_indices_policy: string = ''}",
     [](OpContext& op) -> Exprs { return gather_addressed(op, op[0]); }},
    {"ResourceGather(resource: handle, indices: Tindices) -> (output: dtype) {batch_dims: int = 0, "
     "validate_indices: bool = true, dtype: type, Tindices: type}",
     [](OpContext& op) -> Exprs { return gather_batched(op, op.builder().read(op[0]), {}); }},
    {"ResourceGatherNd(resource: handle, indices: Tindices) -> (output: dtype) {dtype: type, "
     "Tindices: type}",
     [](OpContext& op) -> Exprs { return gather_addressed(op, op.builder().read(op[0])); }},

    {"ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> (output: T) {T: type, Tindices: type, "
     "bad_indices_policy: string = ''}",
     scatter_into_zeros},
    {"ScatterNdNonAliasingAdd(input: T, indices: Tindices, updates: T) -> (output: T) {T: type, "
     "Tindices: type, bad_indices_policy: string = ''}",
     update_tensor<Combine::Add>},
    {"InplaceUpdate(x: T, i: int32, v: T) -> (y: T) {T: type}", update_tensor_rows<Combine::Replace>},
    {"InplaceAdd(x: T, i: int32, v: T) -> (y: T) {T: type}", update_tensor_rows<Combine::Add>},
    {"InplaceSub(x: T, i: int32, v: T) -> (y: T) {T: type}", update_tensor_rows<Combine::Subtract>},
    {"TensorScatterUpdate(tensor: T, indices: Tindices, updates: T) -> (output: T) {T: type, "
     "Tindices: type, bad_indices_policy: string = ''}",
     update_tensor<Combine::Replace>},
    {"TensorScatterAdd(tensor: T, indices: Tindices, updates: T) -> (output: T) {T: type, Tindices: type, "
     "bad_indices_policy: string = ''}",
     update_tensor<Combine::Add>},
    {"TensorScatterSub(tensor: T, indices: Tindices, updates: T) -> (output: T) {T: type, Tindices: type, "
     "bad_indices_policy: string = ''}",
     update_tensor<Combine::Subtract>},
    {"TensorScatterMax(tensor: T, indices: Tindices, updates: T) -> (output: T) {T: type, Tindices: type, "
     "bad_indices_policy: string = ''}",
     update_tensor<Combine::Max>},
    {"TensorScatterMin(tensor: T, indices: Tindices, updates: T) -> (output: T) {T: type, Tindices: type, "
     "bad_indices_policy: string = ''}",
     update_tensor<Combine::Min>},

    {"ScatterUpdate(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = true}",
     update_variable_rows<Combine::Replace>, OpRole::Writes},
    {"ScatterAdd(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false}",
     update_variable_rows<Combine::Add>, OpRole::Writes},
    {"ScatterSub(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false}",
     update_variable_rows<Combine::Subtract>, OpRole::Writes},
    {"ScatterMul(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false}",
     update_variable_rows<Combine::Multiply>, OpRole::Writes},
    {"ScatterDiv(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false}",
     update_variable_rows<Combine::Divide>, OpRole::Writes},
    {"ScatterMax(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false}",
     update_variable_rows<Combine::Max>, OpRole::Writes},
    {"ScatterMin(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false}",
     update_variable_rows<Combine::Min>, OpRole::Writes},
    {"ResourceScatterUpdate(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Replace>, OpRole::Writes},
    {"ResourceScatterAdd(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Add>, OpRole::Writes},
    {"ResourceScatterSub(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Subtract>, OpRole::Writes},
    {"ResourceScatterMul(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Multiply>, OpRole::Writes},
    {"ResourceScatterDiv(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Divide>, OpRole::Writes},
    {"ResourceScatterMax(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Max>, OpRole::Writes},
    {"ResourceScatterMin(resource: handle, indices: Tindices, updates: dtype) -> () {dtype: type, "
     "Tindices: type}",
     update_variable_rows<Combine::Min>, OpRole::Writes},

    {"ScatterNdUpdate(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, "
     "Tindices: type, use_locking: bool = true, bad_indices_policy: string = ''}",
     update_variable<Combine::Replace>, OpRole::Writes},
    {"ScatterNdAdd(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false, bad_indices_policy: string = ''}",
     update_variable<Combine::Add>, OpRole::Writes},
    {"ScatterNdSub(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false, bad_indices_policy: string = ''}",
     update_variable<Combine::Subtract>, OpRole::Writes},
    {"ScatterNdMax(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false, bad_indices_policy: string = ''}",
     update_variable<Combine::Max>, OpRole::Writes},
    {"ScatterNdMin(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {T: type, Tindices: type, "
     "use_locking: bool = false, bad_indices_policy: string = ''}",
     update_variable<Combine::Min>, OpRole::Writes},
    {"ResourceScatterNdUpdate(ref: handle, indices: Tindices, updates: T) -> () {T: type, Tindices: type, "
     "use_locking: bool = true, bad_indices_policy: string = ''}",
     update_variable<Combine::Replace>, OpRole::Writes},
    {"ResourceScatterNdAdd(ref: handle, indices: Tindices, updates: T) -> () {T: type, Tindices: type, "
     "use_locking: bool = true, bad_indices_policy: string = ''}",
     update_variable<Combine::Add>, OpRole::Writes},
    {"ResourceScatterNdSub(ref: handle, indices: Tindices, updates: T) -> () {T: type, Tindices: type, "
     "use_locking: bool = true, bad_indices_policy: string = ''}",
     update_variable<Combine::Subtract>, OpRole::Writes},
    {"ResourceScatterNdMax(ref: handle, indices: Tindices, updates: T) -> () {T: type, Tindices: type, "
     "use_locking: bool = true, bad_indices_policy: string = ''}",
     update_variable<Combine::Max>, OpRole::Writes},
    {"ResourceScatterNdMin(ref: handle, indices: Tindices, updates: T) -> () {T: type, Tindices: type, "
     "use_locking: bool = true, bad_indices_policy: string = ''}",
     update_variable<Combine::Min>, OpRole::Writes},
});

}  // namespace

std::span<const OpDef> scatter_ops() { return kOps; }

}  // namespace weir::tensorflow
