#include "ops/rearrangement.h"

#include <algorithm>

#include "ops/layers.h"
#include "ops/vocabulary.h"

namespace weir::ops {

Expr reshape_copying_zeros(Expr x, Expr shape) {
  shape = join_ints(shape);
  if (shape.is_constant() && !Dims(shape.ints()).contains(0)) return reshape(x, shape);
  check(shape.dim(0) <= kMaxRank, "a shape cannot have {} entries", shape.dim(0));
  Exprs entries = unstack(shape, 0, shape.dim(0));
  for (int axis = 0; axis < std::ssize(entries); ++axis) {
    Expr& entry = entries[axis];
    if (entry.is_all(0)) {
      entry = dim_of(x, axis);
    } else if (!entry.is_constant() && axis < x.rank()) {
      entry = where(equal(entry, like(entry, 0)), dim_of(x, axis), entry);
    }
  }
  return reshape(x, entries.empty() ? shape : join_ints(entries));
}

Expr subscript(Expr x, const Subscript& index) {
  const std::vector<int64_t> strides = index.strides.ints();
  const int entries = static_cast<int>(strides.size());
  check(strides.size() < Subscript::kMaxEntries, "the index has too many entries: {}", entries);
  check(index.ellipsis.count() <= 1, "the index has more than one ellipsis");

  int spanned = x.rank();
  for (int entry = 0; entry < entries; ++entry) {
    spanned -= index.ellipsis[entry] || index.new_axis[entry] ? 0 : 1;
  }
  check(spanned >= 0, "the index has too many entries for {}", x.type());

  const auto bound = [&](Expr bounds, int entry, bool is_open, int64_t open_value) {
    return is_open ? x.builder().index(open_value) : take(bounds, 0, entry);
  };
  Dims new_axes;
  int axis = 0;
  for (int entry = 0; entry < entries; ++entry) {
    const int64_t step = strides[entry];
    if (index.ellipsis[entry]) {
      axis += spanned;
    } else if (index.new_axis[entry]) {
      new_axes.push_back(axis + new_axes.size());
    } else if (index.shrink[entry]) {
      const Expr place = take(index.begin, 0, entry);
      x = place.is_constant() ? take(x, axis, place.to_int()) : gather(x, place, axis);
    } else if (index.open_begin[entry] && index.open_end[entry] && step == 1) {
      ++axis;
    } else {
      const Expr begin = bound(index.begin, entry, index.open_begin[entry], step > 0 ? 0 : kPastEnd);
      const Expr end = bound(index.end, entry, index.open_end[entry], step > 0 ? kPastEnd : kBeforeStart);
      x = slice(x, {axis++}, join_ints(begin), join_ints(end), {step});
    }
  }
  return new_axes.empty() ? x : expand_dims(x, new_axes);
}

Expr roll(Expr x, const Dims& shifts, const Dims& axes) {
  check(shifts.size() == axes.size(), "got {} shifts for {} axes", shifts.size(), axes.size());
  for (int index = 0; index < axes.size(); ++index) {
    const int64_t axis = axes[index];
    const int64_t cut = -(shifts[index] % std::max<int64_t>(x.dim(axis), 1));
    x = concat({slice(x, axis, cut, kPastEnd), slice(x, axis, 0, cut)}, axis);
  }
  return x;
}

Expr space_to_batch(Expr x, const Dims& blocks, Expr before, Expr after) {
  x = pad(x, before, after);
  for (int index = blocks.size() - 1; index >= 0; --index) {
    x = merge_axes(move_axis(split_axis(x, 1 + index, -1, blocks[index]), 2 + index, 0), 0, 2);
  }
  return x;
}

Expr batch_to_space(Expr x, const Dims& blocks, Expr before, Expr after) {
  for (int index = 0; index < blocks.size(); ++index) {
    x = merge_axes(move_axis(split_axis(x, 0, blocks[index], -1), 0, 2 + index), 1 + index, 3 + index);
  }
  return pad(x, -before, -after);
}

}  // namespace weir::ops
