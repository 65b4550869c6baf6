#include "base/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "base/layout.h"

namespace weir {
namespace {

using Plane = StridedCopy::Plane;
using CopyPlane = void (*)(const Plane&, const std::byte*, std::byte*);

/// `columns` counts bytes here.
void copy_long_rows(const Plane& p, const std::byte* from, std::byte* to) {
  for (int64_t row = 0; row < p.rows; ++row) {
    std::memcpy(to + row * p.to_row, from + row * p.from_row, static_cast<size_t>(p.columns));
  }
}

/// Rows of `kBytes` to twice that, as two moves that may overlap, which is quicker than a call.
template <int64_t kBytes>
void copy_short_rows(const Plane& p, const std::byte* from, std::byte* to) {
  const auto [rows, bytes, from_row, from_column, to_row, to_column] = p;
  for (int64_t row = 0; row < rows; ++row, from += from_row, to += to_row) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  }
}

template <size_t kSize>
void copy_elements(const Plane& p, const std::byte* from, std::byte* to) {
  const auto [rows, columns, from_row, from_column, to_row, to_column] = p;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to + row * to_row + column * to_column, from + row * from_row + column * from_column,
                  kSize);
    }
  }
}

/// The compiler's portable 128-bit vector, which every baseline has, so no dispatch is needed.
using Quad = uint32_t __attribute__((vector_size(16), aligned(1), may_alias));

void transpose_4x4(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step) {
  const auto load = [&](int i) -> Quad { return *reinterpret_cast<const Quad*>(from + i * from_step); };
  const auto store = [&](int i, Quad quad) { *reinterpret_cast<Quad*>(to + i * to_step) = quad; };
  const Quad low01 = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
  const Quad low23 = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
  const Quad high23 = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
  store(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

/// Four-byte elements, at least 4 by 4. The last tile of a row or column overlaps the one before it.
void transpose_words(const Plane& p, const std::byte* from, std::byte* to) {
  constexpr int64_t kBand = 32;  // Columns at a time, so that their source lines stay in the cache.
  const auto [rows, columns, from_row, from_column, to_row, to_column] = p;
  for (int64_t band = 0; band < columns; band += kBand) {
    for (int64_t r = 0; r < rows; r += 4) {
      const int64_t row = std::min(r, rows - 4);
      for (int64_t c = band; c < std::min(band + kBand, columns); c += 4) {
        const int64_t column = std::min(c, columns - 4);
        transpose_4x4(from + row * 4 + column * from_column, from_column, to + row * to_row + column * 4,
                      to_row);
      }
    }
  }
}

CopyPlane row_copier(int64_t bytes) {
  if (bytes < 4 || bytes > 128) return copy_long_rows;
  if (bytes > 64) return copy_short_rows<64>;
  if (bytes > 32) return copy_short_rows<32>;
  if (bytes >= 16) return copy_short_rows<16>;
  return bytes >= 8 ? copy_short_rows<8> : copy_short_rows<4>;
}

CopyPlane element_copier(int64_t size) {
  if (size <= 2) return size == 1 ? copy_elements<1> : copy_elements<2>;
  if (size == 4) return copy_elements<4>;
  return size == 8 ? copy_elements<8> : copy_elements<16>;
}

}  // namespace

StridedCopy::StridedCopy(size_t element_size, const Dims& shape, const Dims& from_strides,
                         const Dims& to_strides) {
  if (shape.contains(0)) {
    copy_plane_ = copy_long_rows;
    return;
  }
  // Walk in the order of the destination.
  Dims order = Dims::iota(shape.size());
  std::ranges::sort(order,
                    [&](int64_t a, int64_t b) { return std::abs(to_strides[a]) > std::abs(to_strides[b]); });
  outer_ = shape.pick(order);
  std::array strides{from_strides.pick(order), to_strides.pick(order)};
  collapse_axes(outer_, strides);
  const auto size = static_cast<int64_t>(element_size);
  for (int axis = 0; axis < outer_.size(); ++axis) {
    outer_from_.push_back(strides[0][axis] * size);
    outer_to_.push_back(strides[1][axis] * size);
  }
  const auto take_axis = [&](int axis, int64_t& count, int64_t& from, int64_t& to) {
    count = outer_[axis];
    from = outer_from_[axis];
    to = outer_to_[axis];
    for (Dims* dims : {&outer_, &outer_from_, &outer_to_}) dims->erase(axis);
  };
  take_axis(outer_.size() - 1, plane_.columns, plane_.from_column, plane_.to_column);
  plane_.rows = 1;
  if (!outer_.empty()) {
    const auto* dense_in_source = std::ranges::find(outer_from_, size);
    const bool transposes = plane_.from_column != size && dense_in_source != outer_from_.end();
    take_axis(transposes ? static_cast<int>(dense_in_source - outer_from_.begin()) : outer_.size() - 1,
              plane_.rows, plane_.from_row, plane_.to_row);
  }

  if (plane_.from_column == size && plane_.to_column == size) {
    plane_.columns *= size;
    copy_plane_ = row_copier(plane_.columns);
  } else if (size == 4 && plane_.from_row == 4 && plane_.to_column == 4 && plane_.rows >= 4 &&
             plane_.columns >= 4) {
    copy_plane_ = transpose_words;
  } else {
    if (plane_.columns < 4 && plane_.rows > plane_.columns) {
      std::swap(plane_.rows, plane_.columns);
      std::swap(plane_.from_row, plane_.from_column);
      std::swap(plane_.to_row, plane_.to_column);
    }
    copy_plane_ = element_copier(size);
  }
}

void StridedCopy::copy_from_axis(int axis, const std::byte* from, std::byte* to) const {
  for (int64_t i = 0; i < outer_[axis]; ++i, from += outer_from_[axis], to += outer_to_[axis]) {
    if (axis + 1 == outer_.size()) {
      copy_plane_(plane_, from, to);
    } else {
      copy_from_axis(axis + 1, from, to);
    }
  }
}

}  // namespace weir
