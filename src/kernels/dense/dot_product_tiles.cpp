#include <algorithm>
#include <array>

#include "kernels/dense/tiles.h"
#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/dot_product_tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

using QuadTag = hn::FixedTag<float, 4>;
using Quad = hn::Vec<QuadTag>;

template <class D>
HWY_INLINE Quad fold_to_quad(D /*d*/, hn::Vec<D> value) {
  if constexpr (kLanesOf<D> == 4) {
    return value;
  } else {
    const hn::Half<D> half;
    return fold_to_quad(half, hn::LowerHalf(half, value) + hn::UpperHalf(half, value));
  }
}

/// The sum of each vector's lanes.
HWY_INLINE Quad sum_each(Vector a, Vector b, Vector c, Vector d) {
  const Tag tag;
  const Vector ac = hn::InterleaveLower(tag, a, c) + hn::InterleaveUpper(tag, a, c);
  const Vector bd = hn::InterleaveLower(tag, b, d) + hn::InterleaveUpper(tag, b, d);
  return fold_to_quad(tag, hn::InterleaveLower(tag, ac, bd) + hn::InterleaveUpper(tag, ac, bd));
}

template <int kRows, int kColumns, bool kRagged>
HWY_INLINE void add_products(Tile<kRows, kColumns>& sums, const std::array<const float*, kRows>& a,
                             const std::array<const float*, kColumns>& b, int64_t a_at, int64_t b_at,
                             int64_t count) {
  std::array<Vector, kRows> inputs;
  WEIR_UNROLLED for (int r = 0; r < kRows; ++r) { inputs[r] = load<kRagged>(a[r] + a_at, count); }
  WEIR_UNROLLED for (int n = 0; n < kColumns; ++n) {
    const Vector weights = load<kRagged>(b[n] + b_at, count);
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) sums[r][n] = hn::MulAdd(inputs[r], weights, sums[r][n]);
  }
}

template <int kRows, int kColumns>
HWY_INLINE void accumulate(Tile<kRows, kColumns>& sums, const TileJob& job,
                           const std::array<const float*, kRows>& a, int64_t column) {
  std::array<const float*, kColumns> b;
  WEIR_UNROLLED for (int n = 0; n < kColumns; ++n) b[n] = job.b + (column + n) * job.b_stride;
  start_tile<kRows, kColumns>(sums, nullptr, 0, kLanes);
  for (const Segment& segment : job.segments) {
    int64_t a_at = segment.a_offset;
    int64_t b_at = segment.b_row;
    int64_t left = segment.length;
    for (; left >= kLanes; left -= kLanes, a_at += kLanes, b_at += kLanes) {
      add_products<kRows, kColumns, false>(sums, a, b, a_at, b_at, kLanes);
    }
    if (left > 0) add_products<kRows, kColumns, true>(sums, a, b, a_at, b_at, left);
  }
}

HWY_INLINE Quad clamped(const TileJob& job, Quad value) {
  return job.clamp.kind == Activation::Kind::Clamp ? math::clamp(value, job.clamp.alpha, job.clamp.beta)
                                                   : value;
}

/// The columns up to `end`, four at a time.
template <int kRows>
void dot_wide(const TileJob& job, const TileRow* rows, int64_t end) {
  const QuadTag quad;
  std::array<const float*, kRows> a;
  WEIR_UNROLLED for (int r = 0; r < kRows; ++r) a[r] = rows[r].a;
  for (int64_t column = job.first_column; column < end; column += 4) {
    Tile<kRows, 4> sums;
    accumulate<kRows, 4>(sums, job, a, column);
    const Quad bias = job.bias != nullptr ? hn::LoadU(quad, job.bias + column) : hn::Zero(quad);
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
      Quad result = sum_each(sums[r][0], sums[r][1], sums[r][2], sums[r][3]) + bias;
      if (rows[r].addend != nullptr) result += hn::LoadU(quad, rows[r].addend + column);
      hn::StoreU(clamped(job, result), quad, rows[r].c + column);
    }
  }
}

/// One column of `count` rows, at most `kRows`.
template <int kRows>
HWY_INLINE void dot_tall(const TileJob& job, const TileRow* rows, int64_t count, int64_t column) {
  const QuadTag quad;
  std::array<const float*, kRows> a;
  WEIR_UNROLLED for (int r = 0; r < kRows; ++r) a[r] = rows[std::min<int64_t>(r, count - 1)].a;
  Tile<kRows, 1> sums;
  accumulate<kRows, 1>(sums, job, a, column);
  const Quad bias = hn::Set(quad, job.bias != nullptr ? job.bias[column] : 0.0F);
  std::array<float, kRows> results{};
  for (int64_t r = 0; r < count && rows[0].addend != nullptr; ++r) results[r] = rows[r].addend[column];
  WEIR_UNROLLED for (int r = 0; r < kRows; r += 4) {
    const Quad sum = sum_each(sums[r][0], sums[r + 1][0], sums[r + 2][0], sums[r + 3][0]);
    hn::StoreU(clamped(job, sum + bias + hn::LoadU(quad, &results[r])), quad, &results[r]);
  }
  for (int64_t r = 0; r < count; ++r) rows[r].c[column] = results[r];
}

}  // namespace

void multiply_by_columns(const TileJob& job, std::span<const TileRow> rows) {
  constexpr int kHeight = kHas32Registers ? 4 : 3;
  const auto count = static_cast<int64_t>(rows.size());
  const int64_t wide_end = job.end_column - job.end_column % 4;
  if (wide_end > job.first_column) {
    int64_t row = 0;
    for (; row + kHeight <= count; row += kHeight) dot_wide<kHeight>(job, &rows[row], wide_end);
    for (; row + 2 <= count; row += 2) dot_wide<2>(job, &rows[row], wide_end);
    if (row < count) dot_wide<1>(job, &rows[row], wide_end);
  }
  for (int64_t column = wide_end; column < job.end_column; ++column) {
    int64_t row = 0;
    for (; row + 8 <= count; row += 8) dot_tall<8>(job, &rows[row], 8, column);
    for (; row < count; row += 4) dot_tall<4>(job, &rows[row], std::min<int64_t>(4, count - row), column);
  }
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

TileFunction dot_product_tiles() { return WEIR_SIMD_FUNCTION(dense::multiply_by_columns); }

}  // namespace weir
#endif
