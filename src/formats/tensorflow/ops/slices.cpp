// Slice and the StridedSlice family.

#include <algorithm>
#include <array>
#include <bit>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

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
  if (!size.is_constant()) return result;
  const Dims sizes = constant_dims(size);
  check(std::ranges::all_of(sizes, [](int64_t count) { return count >= kUnknownDim; }),
        "a slice cannot have size {}", sizes);
  return ensure_shape(result, sizes);
}

/// One of the op's masks, which have a bit for each entry of the index.
class Mask {
 public:
  Mask(const OpContext& op, std::string_view name) : bits_(static_cast<uint32_t>(op.attr<int64_t>(name))) {}
  bool operator[](int entry) const { return (bits_ >> entry & 1) != 0; }
  int count() const { return std::popcount(bits_); }

 private:
  uint32_t bits_;
};

/// Python's `x[...]`, with the index that the op's inputs 1 to 3 and its masks spell.
Expr strided_slice(OpContext& op, Expr x) {
  const Mask ellipsis(op, "ellipsis_mask");
  const Mask new_axis(op, "new_axis_mask");
  const Mask shrink(op, "shrink_axis_mask");
  const Mask open_begin(op, "begin_mask");
  const Mask open_end(op, "end_mask");
  const std::vector<int64_t> strides = op[3].ints();
  const int entries = static_cast<int>(strides.size());
  check(entries < 32, "the index has too many entries: {}", entries);
  check(ellipsis.count() <= 1, "the index has more than one ellipsis");

  int spanned = x.rank();
  for (int entry = 0; entry < entries; ++entry) spanned -= ellipsis[entry] || new_axis[entry] ? 0 : 1;
  check(spanned >= 0, "the index has too many entries for {}", x.type());

  const auto bound = [&](int input, int entry, bool is_open, int64_t open_value) {
    return is_open ? op.builder().index(open_value) : take(op[input], 0, entry);
  };
  Dims new_axes;
  int axis = 0;
  for (int entry = 0; entry < entries; ++entry) {
    const int64_t step = strides[entry];
    if (ellipsis[entry]) {
      axis += spanned;
    } else if (new_axis[entry]) {
      new_axes.push_back(axis + new_axes.size());
    } else if (shrink[entry]) {
      const Expr index = take(op[1], 0, entry);
      x = index.is_constant() ? take(x, axis, index.to_int()) : gather(x, index, axis);
    } else if (open_begin[entry] && open_end[entry] && step == 1) {
      ++axis;
    } else {
      const Expr begin = bound(1, entry, open_begin[entry], step > 0 ? 0 : kPastEnd);
      const Expr end = bound(2, entry, open_end[entry], step > 0 ? kPastEnd : kBeforeStart);
      x = slice(x, {axis++}, join_ints(begin), join_ints(end), {step});
    }
  }
  return new_axes.empty() ? x : expand_dims(x, new_axes);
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
     "Index: type, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, "
     "shrink_axis_mask: int = 0}",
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
