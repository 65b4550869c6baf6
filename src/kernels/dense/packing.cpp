#include "kernels/dense/packing.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/half.h"
#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/packing.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

/// Writes one vector for each row of `strip`, which has at most `kLanes` columns.
HWY_INLINE void pack_strip(const MatrixLayout& strip, const float* from, float* to, int64_t to_stride) {
  const Tag tag;
  if (strip.column_stride == 1) {
    for (int64_t row = 0; row < strip.depth; ++row) {
      hn::StoreU(load_up_to(from + row * strip.row_stride, strip.columns), tag, to + row * to_stride);
    }
  } else if (strip.row_stride == 1) {
    for (int64_t row = 0; row < strip.depth; row += kLanes) {
      const int64_t count = std::min(kLanes, strip.depth - row);
      std::array<Vector, kLanes> square;
      WEIR_UNROLLED for (int64_t n = 0; n < kLanes; ++n) {
        square[n] =
            n < strip.columns ? load_up_to(from + n * strip.column_stride + row, count) : hn::Zero(tag);
      }
      transpose_square(tag, square);
      WEIR_UNROLLED for (int64_t k = 0; k < kLanes; ++k) {
        if (k < count) hn::StoreU(square[k], tag, to + (row + k) * to_stride);
      }
    }
  } else {
    for (int64_t row = 0; row < strip.depth; ++row, from += strip.row_stride, to += to_stride) {
      hn::StoreU(hn::Zero(tag), tag, to);
      for (int64_t n = 0; n < strip.columns; ++n) to[n] = from[n * strip.column_stride];
    }
  }
}

}  // namespace

int64_t lanes() { return kLanes; }
int64_t width() { return kPanelWidth; }

void pack(const MatrixLayout& matrix, const float* from, float* to, int64_t blocks) {
  const int64_t block_columns = matrix.columns / blocks;
  const int64_t padded_columns = round_up(block_columns, kLanes) * blocks;
  // A few rows at a time, where that is the order of the source.
  const int64_t band = matrix.column_stride == 1 ? 16 : matrix.depth;
  for (int64_t row = 0; row < matrix.depth; row += band) {
    int64_t place = 0;
    for (int64_t block = 0; block < blocks; ++block) {
      for (int64_t column = 0; column < block_columns; column += kLanes, place += kLanes) {
        const int64_t panel = place - place % kPanelWidth;
        const int64_t to_stride = std::min(kPanelWidth, padded_columns - panel);
        const MatrixLayout strip{std::min(band, matrix.depth - row), std::min(kLanes, block_columns - column),
                                 matrix.row_stride, matrix.column_stride};
        pack_strip(strip,
                   from + row * matrix.row_stride + (block * block_columns + column) * matrix.column_stride,
                   to + panel * matrix.depth + row * to_stride + (place - panel), to_stride);
      }
    }
  }
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

int64_t vector_lanes() { return WEIR_SIMD_FUNCTION(dense::lanes)(); }
int64_t panel_width() { return WEIR_SIMD_FUNCTION(dense::width)(); }

int64_t packed_size(const MatrixLayout& matrix, int64_t blocks) {
  return checked_multiply(matrix.depth, round_up(matrix.columns / blocks, vector_lanes()) * blocks);
}

void pack_panels(const MatrixLayout& matrix, const float* from, float* to, int64_t blocks) {
  WEIR_SIMD_FUNCTION(dense::pack)(matrix, from, to, blocks);
}

void narrow_to_halves(std::span<const float> packed, void* halves) {
  std::ranges::transform(packed, static_cast<Float16*>(halves), [](float value) { return Float16(value); });
}

}  // namespace weir
#endif
