#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "weir/shape.h"

namespace weir {

/// Where the elements of a tensor lie in a buffer. Strides and the offset count elements.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Layout dense(const Dims& shape);

  int rank() const { return shape.size(); }
  bool is_dense() const;
  /// Whether neighbours along the last axis are neighbours in memory.
  bool has_dense_rows() const { return shape.empty() || shape.back() <= 1 || strides.back() == 1; }

  Layout transposed(const Dims& permutation) const;
  /// The same elements under another shape, if strides can express that.
  std::optional<Layout> reshaped(const Dims& new_shape) const;
  /// By NumPy's rule. The shapes must allow it.
  Layout broadcast_to(const Dims& new_shape) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

Dims dense_strides(const Dims& shape);
bool is_dense(const Dims& shape, const Dims& strides);
Dims inverse_permutation(const Dims& permutation);

/// Shortens a loop nest that walks several operands together, keeping the order of the walk: drops axes of
/// size one and merges neighbours that every operand crosses evenly. At least one axis remains.
void collapse_axes(Dims& shape, std::span<Dims> strides);

/// Calls `visit(index)` for each index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Dims& shape, const Visit& visit) {
  if (shape.contains(0)) return;
  Dims index = Dims::filled(shape.size(), 0);
  for (int axis = 0; axis >= 0;) {
    visit(static_cast<const Dims&>(index));
    for (axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

inline int64_t offset_of(const Dims& index, const Dims& strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

}  // namespace weir
