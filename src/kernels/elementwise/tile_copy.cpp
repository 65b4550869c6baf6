#include "kernels/elementwise/tile_copy.h"

#include <cstring>
#include <utility>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/tile_copy.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {
namespace {

template <int64_t kSize>
void copy_elements(const void* from, TileStrides from_strides, void* to, TileStrides to_strides, int64_t rows,
                   int64_t columns) {
  if (rows > columns) {
    std::swap(rows, columns);
    std::swap(from_strides.row, from_strides.column);
    std::swap(to_strides.row, to_strides.column);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const auto* source = static_cast<const std::byte*>(from) + row * from_strides.row * kSize;
    auto* target = static_cast<std::byte*>(to) + row * to_strides.row * kSize;
    HWY_UNROLL(4)
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(target + column * to_strides.column * kSize, source + column * from_strides.column * kSize,
                  kSize);
    }
  }
}

/// Reads elements that lie `kStep` apart, and nothing past the last of them.
template <int64_t kStep, class D>
HWY_INLINE hn::Vec<D> load_spaced(D d, const uint32_t* from) {
  if constexpr (kStep == 0) {
    return hn::Set(d, *from);
  } else if constexpr (kStep == 1) {
    return hn::LoadU(d, from);
  } else {
    const auto high = hn::DupOdd(hn::LoadU(d, from + kLanesOf<D> - 1));
    return hn::ConcatEven(d, high, hn::LoadU(d, from));
  }
}

/// Uses the widest vector that fits in a row, and lets a row's last vector overlap the one before it.
template <int64_t kStep, class D>
void copy_rows(const uint32_t* from, int64_t from_row, uint32_t* to, int64_t to_row, int64_t rows,
               int64_t columns) {
  constexpr int64_t kLanes = kLanesOf<D>;
  if constexpr (kLanes > 2) {
    if (columns < kLanes) return copy_rows<kStep, hn::Half<D>>(from, from_row, to, to_row, rows, columns);
  }
  const D d;
  const int64_t last = columns - kLanes;
  for (int64_t row = 0; row < rows; ++row, from += from_row, to += to_row) {
    for (int64_t i = 0; i < last; i += kLanes) hn::StoreU(load_spaced<kStep>(d, from + i * kStep), d, to + i);
    hn::StoreU(load_spaced<kStep>(d, from + last * kStep), d, to + last);
  }
}

/// For a source whose columns are dense and a target whose rows are.
template <class D>
void copy_transposed(const uint32_t* from, int64_t from_column, uint32_t* to, int64_t to_row, int64_t rows,
                     int64_t columns) {
  constexpr int64_t kLanes = kLanesOf<D>;
  if constexpr (kLanes > 4) {
    if (rows < kLanes || columns < kLanes) {
      return copy_transposed<hn::Half<D>>(from, from_column, to, to_row, rows, columns);
    }
  }
  const D d;
  for (int64_t next_column = 0; next_column < columns; next_column += kLanes) {
    const int64_t column = HWY_MIN(next_column, columns - kLanes);
    for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
      const int64_t row = HWY_MIN(next_row, rows - kLanes);
      std::array<hn::Vec<D>, kLanes> square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) square[i] = hn::LoadU(d, from + (column + i) * from_column + row);
      transpose_square(d, square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) hn::StoreU(square[i], d, to + (row + i) * to_row + column);
    }
  }
}

/// Repeats the first `period` elements up to `count`.
void repeat(uint32_t* elements, int64_t period, int64_t count) {
  for (int64_t filled = period; filled < count; filled *= 2) {
    std::memcpy(elements + filled, elements, HWY_MIN(filled, count - filled) * sizeof(uint32_t));
  }
}

/// Writes each element twice, as a real factor of complex numbers needs. Returns how many it has done.
template <class D>
int64_t copy_twice(const uint32_t* from, uint32_t* to, int64_t count) {
  int64_t i = 0;
  for (; i + kLanesOf<D> <= count; i += kLanesOf<D>) {
    const auto elements = hn::LoadU(D(), from + i);
    hn::StoreInterleaved2(elements, elements, D(), to + 2 * i);
  }
  return i;
}

void copy_words(const void* from, TileStrides from_strides, void* to, TileStrides to_strides, int64_t rows,
                int64_t columns) {
  using D = hn::ScalableTag<uint32_t>;
  const auto* source = static_cast<const uint32_t*>(from);
  auto* target = static_cast<uint32_t*>(to);
  if (to_strides.column == 1 && to_strides.row == columns && rows > 32 && columns < 8) {
    if (from_strides.row == 0) {
      copy_elements<4>(from, from_strides, to, to_strides, 8, columns);
      return repeat(target, 8 * columns, rows * columns);
    }
    if (columns == 2 && from_strides.row == 1 && from_strides.column == 0) {
      const int64_t done = copy_twice<D>(source, target, rows);
      source += done;
      target += 2 * done;
      rows -= done;
    }
  }
  if (to_strides.column == 1 && columns > 1) {
    switch (from_strides.column) {
      case 0:
        return copy_rows<0, D>(source, from_strides.row, target, to_strides.row, rows, columns);
      case 1:
        return copy_rows<1, D>(source, from_strides.row, target, to_strides.row, rows, columns);
      case 2:
        return copy_rows<2, D>(source, from_strides.row, target, to_strides.row, rows, columns);
      default:
        break;
    }
  }
  if (rows >= 4 && columns >= 4) {
    if (from_strides.row == 1 && to_strides.column == 1) {
      return copy_transposed<D>(source, from_strides.column, target, to_strides.row, rows, columns);
    }
    if (from_strides.column == 1 && to_strides.row == 1) {
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the axes change places.
      return copy_transposed<D>(source, from_strides.row, target, to_strides.column, columns, rows);
    }
  }
  copy_elements<4>(from, from_strides, to, to_strides, rows, columns);
}

TileCopy choose_copy(size_t element_size) {
  switch (element_size) {
    case 1:
      return copy_elements<1>;
    case 2:
      return copy_elements<2>;
    case 4:
      return copy_words;
    case 8:
      return copy_elements<8>;
    default:
      return copy_elements<16>;
  }
}

}  // namespace
}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

TileCopy tile_copy_for(size_t element_size) { return WEIR_SIMD_FUNCTION(choose_copy)(element_size); }

}  // namespace weir
#endif
