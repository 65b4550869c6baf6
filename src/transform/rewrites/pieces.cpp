#include <algorithm>

#include "base/arithmetic.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/slicing.h"
#include "transform/rewrites/movement.h"

namespace weir::rewrites {
namespace {

int axis_of(Expr concat) { return concat.attributes().get<int>("axis"); }

bool has_fixed_box(Expr x) {
  return x.is(prim::kSlice) && x.input(0).shape().is_static() && x.input(1).is_constant() &&
         x.input(2).is_constant();
}

/// One slice for both, if `second` goes on along `axis` where `first` stops. Otherwise null.
Expr join_slices(Expr first, Expr second, int axis) {
  if (!has_fixed_box(first) || !has_fixed_box(second) || first.input(0) != second.input(0)) return {};
  Box box = Box::of_slice(first);
  Box following = box;
  following.starts[axis] += box.counts[axis] * box.steps[axis];
  following.counts[axis] = second.dims()[axis];
  if (following != Box::of_slice(second)) return {};
  box.counts[axis] += following.counts[axis];
  return ops::slice(first.input(0), box);
}

/// The box that the rows of `indices` fill in row-major order, if they do.
std::optional<Box> box_of_indices(const std::vector<int64_t>& indices, const Dims& shape, int depth) {
  Box box = Box::whole(shape);
  for (int axis = 0; axis < depth; ++axis) {
    box.starts[axis] = indices[axis];
    const int64_t last = indices[indices.size() - depth + axis];
    if (box.starts[axis] < 0 || last < box.starts[axis] || last >= shape[axis]) return std::nullopt;
    box.counts[axis] = last - box.starts[axis] + 1;
  }
  const Dims counts = box.counts.sub(0, depth);
  if (counts.product() * depth != std::ssize(indices)) return std::nullopt;
  bool matches = true;
  auto index = indices.begin();
  for_each_index(counts, [&](const Dims& place) {
    for (int axis = 0; axis < depth; ++axis) matches &= *index++ == box.starts[axis] + place[axis];
  });
  return matches ? std::optional(box) : std::nullopt;
}

/// `x` with `update` in the part of the axes from `axis` on that `box` names.
Expr splice(Expr x, Expr update, const Box& box, int axis) {
  if (axis == x.rank()) return update;
  const int64_t first = box.starts[axis];
  const int64_t last = first + box.counts[axis];
  const Expr middle = splice(ops::slice(x, axis, first, last), update, box, axis + 1);
  return ops::concat({ops::slice(x, axis, 0, first), middle, ops::slice(x, axis, last, ops::kPastEnd)}, axis);
}

}  // namespace

Exprs slice_of_concat(Expr root) {
  if (!has_fixed_box(root) || !root.input(0).is(prim::kConcat)) return {};
  const Expr joined = root.input(0);
  const int axis = axis_of(joined);
  const Box box = Box::of_slice(root);
  const int64_t step = box.steps[axis];
  if (step < 0) return {};
  Exprs parts;
  int64_t start = 0;
  for (const Expr& part : joined.inputs()) {
    const auto first_at_or_after = [&](int64_t position) {
      return std::min(divide_up(std::max<int64_t>(position - box.starts[axis], 0), step), box.counts[axis]);
    };
    Box within = box;
    within.starts[axis] += first_at_or_after(start) * step - start;
    within.counts[axis] = first_at_or_after(start + part.dim(axis)) - first_at_or_after(start);
    if (within.counts[axis] > 0) parts.push_back(ops::slice(part, within));
    start += part.dim(axis);
  }
  // A second concatenation beside one that stays would cost a copy where the slice costs none.
  const auto is_slice = [](const Use& use) { return use.node->primitive == &prim::kSlice; };
  if (parts.size() > 1 && !std::ranges::all_of(joined.value().uses(), is_slice)) return {};
  return ops::concat(parts, axis);
}

Exprs slice_before_reshape(Expr root) {
  if (!has_fixed_box(root) || !root.input(0).is(prim::kReshape)) return {};
  const Expr x = root.input(0).input(0);
  if (!x.is(prim::kConcat) && !x.is(prim::kSlice)) return {};
  const Dims& before = x.static_dims();
  const Dims& after = root.input(0).dims();
  const Box box = Box::of_slice(root);
  Box inner = Box::whole(before);
  for (int axis = 0; axis < after.size(); ++axis) {
    if (box.counts[axis] == after[axis] && box.steps[axis] == 1) continue;
    // The same axis has the same size, and as many elements inside it.
    const int64_t inside = after.sub(axis, after.size()).product();
    int match = 0;
    while (match < before.size() &&
           (before[match] != after[axis] || before.sub(match, before.size()).product() != inside)) {
      ++match;
    }
    if (match == before.size()) return {};
    inner.starts[match] = box.starts[axis];
    inner.counts[match] = box.counts[axis];
    inner.steps[match] = box.steps[axis];
  }
  return ops::reshape(ops::slice(x, inner), root.dims());
}

Exprs merge_concat_parts(Expr root) {
  if (!root.is(prim::kConcat)) return {};
  const int axis = axis_of(root);
  Exprs parts;
  bool has_changed = false;
  for (const Expr& input : root.inputs()) {
    const bool is_nested = input.is(prim::kConcat) && axis_of(input) == axis && input.has_one_use();
    has_changed |= is_nested;
    for (const Expr& part : is_nested ? Exprs(input.inputs()) : Exprs{input}) {
      const Expr joined = parts.empty() ? Expr() : join_slices(parts.back(), part, axis);
      has_changed |= static_cast<bool>(joined);
      if (joined) parts.pop_back();
      parts.push_back(joined ? joined : part);
    }
  }
  return has_changed ? ops::concat(parts, axis) : Exprs{};
}

Exprs gather_as_windows(Expr root) {
  if (!root.is(prim::kGather) || root.attributes().get<int>("batch_dims") != 0) return {};
  if (!root.input(1).is_constant() || root.input(1).rank() != 2) return {};
  const Expr x = root.input(0);
  const int axis = root.attributes().get<int>("axis");
  const int64_t rows = root.input(1).dim(0);
  const int64_t columns = root.input(1).dim(1);
  const std::vector<int64_t> indices = root.input(1).ints();
  const auto is_inside = [&](int64_t index) { return index >= 0 && index < x.dim(axis); };
  if (rows < 2 || columns < 2 || !std::ranges::all_of(indices, is_inside)) return {};
  const int64_t row_step = indices[columns] - indices[0];
  const int64_t column_step = indices[1] - indices[0];
  if (row_step <= 0 || column_step <= 0) return {};
  for (int64_t i = 0; i < rows * columns; ++i) {
    if (indices[i] != indices[0] + i / columns * row_step + i % columns * column_step) return {};
  }
  const Expr span = ops::slice(x, axis, indices[0], indices.back() + 1);
  const Expr windows = ops::sliding_windows(span, axis, (columns - 1) * column_step + 1, row_step);
  return ops::slice(windows, axis + 1, 0, ops::kPastEnd, column_step);
}

Exprs scatter_as_concat(Expr root) {
  if (!root.is(prim::kScatterNd) || !root.input(1).is_constant()) return {};
  if (root.attributes().object<ops::Combine>("combine") != ops::Combine::Replace) return {};
  const Expr x = root.input(0);
  const Expr updates = root.input(2);
  const auto depth = static_cast<int>(root.input(1).dim(-1));
  if (root.input(1).constant().size() == 0) return {};
  const std::optional<Box> box = box_of_indices(root.input(1).ints(), x.static_dims(), depth);
  if (!box || updates.static_dims().product() != box->counts.product()) return {};
  return splice(x, ops::reshape(updates, box->counts), *box, 0);
}

}  // namespace weir::rewrites
