#include <algorithm>
#include <array>

#include "kernels/dense/tiles.h"
#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/channel_tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

template <TileKind kKind>
HWY_INLINE Vector combine(Vector so_far, Vector input, Vector weights) {
  if constexpr (kKind == TileKind::Maximum) return math::maximum(so_far, input);
  return kKind == TileKind::Average ? so_far + input : hn::MulAdd(input, weights, so_far);
}

/// With `kRagged`, the only vector has `tail` lanes.
template <TileKind kKind, int kRows, int kVectors, bool kRagged>
HWY_INLINE void combine_tile(const TileJob& job, const TileRow* rows, int64_t column, int64_t tail) {
  const Tag tag;
  Tile<kRows, kVectors> tile;
  start_tile<kRows, kVectors>(tile, kKind == TileKind::Depthwise ? job.bias : nullptr, column, tail);
  std::array<const float*, kRows> a;
  WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
    a[r] = rows[r].a + column;
    WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
      if (kKind == TileKind::Maximum) tile[r][v] = hn::Set(tag, -math::kInfinity);
      if (kKind == TileKind::Filter && job.bias != nullptr) tile[r][v] = hn::Set(tag, *job.bias);
    }
  }
  for (const Segment& taps : job.segments) {
    int64_t a_at = taps.a_offset;
    int64_t b_at = taps.b_row * job.b_stride;
    for (int64_t left = taps.length; left > 0; --left, a_at += job.a_step, b_at += job.b_stride) {
      WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
        Vector weights = hn::Zero(tag);
        if (kKind == TileKind::Depthwise) weights = load<kRagged>(job.b + b_at + column + v * kLanes, tail);
        if (kKind == TileKind::Filter) weights = hn::Set(tag, job.b[b_at]);
        WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
          tile[r][v] = combine<kKind>(tile[r][v], load<kRagged>(a[r] + a_at + v * kLanes, tail), weights);
        }
      }
    }
  }
  if constexpr (kKind == TileKind::Average) {
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
      WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) tile[r][v] *= hn::Set(tag, job.scale);
    }
  }
  finish_tile<kRows, kVectors>(tile, job, rows, column, tail);
}

/// One strip of columns for all rows, so that its weights and the overlap of its windows stay in the cache.
template <TileKind kKind, int kHeight, int kVectors, bool kRagged>
void combine_strip(const TileJob& given, std::span<const TileRow> rows, int64_t column, int64_t tail) {
  const TileJob job = given;  // A copy, which no store can change.
  size_t row = 0;
  for (; row + kHeight <= rows.size(); row += kHeight)
    combine_tile<kKind, kHeight, kVectors, kRagged>(job, &rows[row], column, tail);
  for (; row < rows.size(); ++row) combine_tile<kKind, 1, kVectors, kRagged>(job, &rows[row], column, tail);
}

}  // namespace

template <TileKind kKind>
void combine_channels(const TileJob& job, std::span<const TileRow> rows) {
  constexpr int kWideHeight = kHas32Registers ? 4 : 3;
  int64_t column = job.first_column;
  for (; column + 4 * kLanes <= job.end_column; column += 4 * kLanes) {
    combine_strip<kKind, kWideHeight, 4, false>(job, rows, column, kLanes);
  }
  for (; column + 2 * kLanes <= job.end_column; column += 2 * kLanes) {
    combine_strip<kKind, 6, 2, false>(job, rows, column, kLanes);
  }
  for (; column + kLanes <= job.end_column; column += kLanes) {
    combine_strip<kKind, 8, 1, false>(job, rows, column, kLanes);
  }
  if (column < job.end_column) combine_strip<kKind, 4, 1, true>(job, rows, column, job.end_column - column);
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

TileFunction channel_tiles(TileKind kind) {
  if (kind == TileKind::Filter) return WEIR_SIMD_FUNCTION(dense::combine_channels<TileKind::Filter>);
  if (kind == TileKind::Average) return WEIR_SIMD_FUNCTION(dense::combine_channels<TileKind::Average>);
  if (kind == TileKind::Maximum) return WEIR_SIMD_FUNCTION(dense::combine_channels<TileKind::Maximum>);
  return WEIR_SIMD_FUNCTION(dense::combine_channels<TileKind::Depthwise>);
}

}  // namespace weir
#endif
