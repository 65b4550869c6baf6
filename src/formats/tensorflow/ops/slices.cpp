// Slice and the StridedSlice family.

#include <algorithm>
#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/rearrangement.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// A size of -1 reaches to the end.
Exprs slice_by_size(OpContext& op) {
  const Expr begin = as_indices(op[1]);
  const Expr size = as_indices(op[2]);
  const int rank = op[0].rank();
  if (begin.is_constant()) {
    check(std::ranges::all_of(begin.ints(), [](int64_t place) { return place >= 0; }),
          "a slice cannot begin at {}", begin.ints());
  }
  const Expr end = where(equal(size, like(size, -1)), op.builder().index(kPastEnd), begin + size);
  const Expr result = slice(op[0], Dims::iota(rank), begin, end, Dims::filled(rank, 1));
  if (!size.is_constant()) {
    // The core's slice is cut short at the end of an axis. TensorFlow's is an error there.
    const Expr wanted = where(equal(size, like(size, -1)), shape_of(result), size);
    return ensure_shape(reshape(result, wanted), result.shape());
  }
  const Dims sizes = constant_dims(size);
  check(std::ranges::all_of(sizes, [](int64_t count) { return count >= kUnknownDim; }),
        "a slice cannot have size {}", sizes);
  return ensure_shape(result, sizes);
}

/// Python's `x[...]`, with the index that the op's inputs 1 to 3 and its masks spell.
Expr strided_slice(OpContext& op, Expr x) {
  const auto mask = [&op](std::string_view name) { return Subscript::Mask(op.attr<int64_t>(name)); };
  return subscript(x, {op[1], op[2], op[3], mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"),
                       mask("new_axis_mask"), mask("shrink_axis_mask")});
}

/// Slicing a tensor of positions tells where each of the values goes.
Expr with_slice_replaced(OpContext& op, Expr x, Expr values) {
  const Expr positions = strided_slice(op, reshape(arange(size_of(x)), shape_of(x)));
  const Expr updates = broadcast_to(values, shape_of(positions));
  return reshape(scatter_nd(flattened(x), row_addresses(positions), updates), shape_of(x));
}

Exprs assign_slice(OpContext& op) {
  return assign_first_input(op, with_slice_replaced(op, op.builder().read(op[0]), op[4]));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Slice(input: T, begin: Index, size: Index) -> (output: T) {T: type, Index: type}", slice_by_size},
    {"StridedSlice(input: T, begin: Index, end: Index, strides: Index) -> (output: T) {T: type, "
     "Index: type, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, "
     "new_axis_mask: int = 0, shrink_axis_mask: int = 0}",
     [](OpContext& op) -> Exprs { return strided_slice(op, op[0]); }},
    {"StridedSliceGrad(shape: Index, begin: Index, end: Index, strides: Index, dy: T) -> (output: T) "
     "{T: type, Index: type, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, "
     "new_axis_mask: int = 0, shrink_axis_mask: int = 0}",
     [](OpContext& op) -> Exprs { return with_slice_replaced(op, zeros(op[4].dtype(), op[0]), op[4]); }},
    {"TensorStridedSliceUpdate(input: T, begin: Index, end: Index, strides: Index, value: T) "
     "-> (output: T) {T: type, Index: type, begin_mask: int = 0, end_mask: int = 0, "
     "ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0}",
     [](OpContext& op) -> Exprs { return with_slice_replaced(op, op[0], op[4]); }},
    {"StridedSliceAssign(ref: &T, begin: Index, end: Index, strides: Index, value: T) -> (output_ref: &T) "
     "{T: type, Index: type, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, "
     "new_axis_mask: int = 0, shrink_axis_mask: int = 0}",
     assign_slice, OpRole::Writes},
    {"ResourceStridedSliceAssign(ref: handle, begin: Index, end: Index, strides: Index, value: T) -> () "
     "{T: type, Index: type, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, "
     "new_axis_mask: int = 0, shrink_axis_mask: int = 0}",
     assign_slice, OpRole::Writes},
});

}  // namespace

std::span<const OpDef> slice_ops() { return kOps; }

}  // namespace weir::tensorflow
