#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "base/arithmetic.h"
#include "kernels/dense/tiles.h"
#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/outer_product_tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

/// How a vector of `b` is read.
enum class Reading : uint8_t {
  Whole,
  Ragged,  ///< Nothing past the last column.
  Halves,
};

template <Reading kReading>
using Weight = std::conditional_t<kReading == Reading::Halves, hwy::float16_t, float>;

/// The most rows of a tile that is as wide as a panel.
constexpr int kPanelHeight = 6;

/// Fetches the next panel bit by bit during the work on this one. Otherwise the first tile of each panel
/// would wait for memory, and the others leave it idle.
struct Lookahead {
  /// A number, because it may pass the end of the weights.
  uintptr_t address = 0;
  int64_t step = 0;

  HWY_INLINE void fetch() {
    __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
    address += step;
  }
};

/// Up to `kPanelWidth` columns of `b`.
struct Panel {
  const void* b;
  int64_t row_stride;
  int64_t column;
  /// The lanes of the last vector that hold columns.
  int64_t tail;
  Lookahead lookahead;
};

template <int kRows, int kVectors, Reading kReading>
HWY_INLINE void add_outer_product(Tile<kRows, kVectors>& tile, const std::array<const float*, kRows>& a,
                                  int64_t at, const Weight<kReading>* b, int64_t tail) {
  std::array<Vector, kVectors> weights;
  WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
    if constexpr (kReading == Reading::Halves) {
      weights[v] = hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<hwy::float16_t, Tag>(), b + v * kLanes));
    } else {
      weights[v] = load < kReading == Reading::Ragged > (b + v * kLanes, tail);
    }
  }
  WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
    const Vector factor = hn::Set(Tag(), a[r][at]);
    WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) tile[r][v] = hn::MulAdd(factor, weights[v], tile[r][v]);
  }
}

template <int kRows, int kVectors, Reading kReading>
void multiply_tiles(const TileJob& job, Panel& panel, const TileRow* rows, int64_t tiles) {
  // It takes eight independent sums to hide the latency of a multiply-add, so a small tile keeps several.
  constexpr int kCopies = kRows * kVectors >= 8 ? 1 : (kRows * kVectors >= 4 ? 2 : 4);
  const int64_t a_step = job.a_step;
  const int64_t b_step = panel.row_stride;
  Lookahead lookahead = panel.lookahead;
  for (; tiles > 0; --tiles, rows += kRows) {
    std::array<const float*, kRows> a;
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) a[r] = rows[r].a;
    std::array<Tile<kRows, kVectors>, kCopies> sums;
    WEIR_UNROLLED for (int copy = 0; copy < kCopies; ++copy) {
      start_tile<kRows, kVectors>(sums[copy], copy == 0 ? job.bias : nullptr, panel.column, panel.tail);
    }
    for (const Segment& segment : job.segments) {
      const auto* b = static_cast<const Weight<kReading>*>(panel.b) + segment.b_row * b_step;
      int64_t at = segment.a_offset;
      int64_t left = segment.length;
      for (; left >= kCopies; left -= kCopies) {
        WEIR_UNROLLED for (int copy = 0; copy < kCopies; ++copy) {
          add_outer_product<kRows, kVectors, kReading>(sums[copy], a, at, b, panel.tail);
          at += a_step;
          b += b_step;
        }
        if constexpr (kCopies == 1 && kVectors == kPanelVectors) lookahead.fetch();
      }
      for (; kCopies > 1 && left > 0; --left, at += a_step, b += b_step) {
        add_outer_product<kRows, kVectors, kReading>(sums[0], a, at, b, panel.tail);
      }
    }
    WEIR_UNROLLED for (int copy = 1; copy < kCopies; ++copy) {
      WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
        WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) sums[0][r][v] += sums[copy][r][v];
      }
    }
    finish_tile<kRows, kVectors>(sums[0], job, rows, panel.column, panel.tail);
  }
  panel.lookahead = lookahead;
}

template <int kVectors, Reading kReading, int... kIndex>
constexpr auto tiles_by_height(std::integer_sequence<int, kIndex...> /*heights*/) {
  return std::array{&multiply_tiles<kIndex + 1, kVectors, kReading>...};
}

template <int kVectors, Reading kReading>
HWY_INLINE void multiply_panel(const TileJob& job, Panel& panel, std::span<const TileRow> rows) {
  // Halves are for few rows, where the time goes into reading weights.
  constexpr int kHeight = kReading == Reading::Halves ? 4 : (kVectors == kPanelVectors ? kPanelHeight : 8);
  static constexpr auto kTiles =
      tiles_by_height<kVectors, kReading>(std::make_integer_sequence<int, kHeight>());
  const TileRow* row = rows.data();
  auto left = static_cast<int64_t>(rows.size());
  if (left > kHeight) {
    // The last two tiles share what is left over, because a low tile is slow.
    const int64_t whole = left / kHeight - (left % kHeight != 0 ? 1 : 0);
    if (whole > 0) kTiles.back()(job, panel, row, whole);
    row += whole * kHeight;
    left -= whole * kHeight;
    if (left == 0) return;
    kTiles[left / 2 - 1](job, panel, row, 1);
    row += left / 2;
    left -= left / 2;
  }
  kTiles[left - 1](job, panel, row, 1);
}

template <Reading kReading, int kMostVectors = kPanelVectors>
HWY_INLINE void multiply_vectors(int64_t vectors, const TileJob& job, Panel& panel,
                                 std::span<const TileRow> rows) {
  if (vectors == kMostVectors) {
    multiply_panel<kMostVectors, kReading>(job, panel, rows);
  } else if constexpr (kMostVectors > 1) {
    multiply_vectors<kReading, kMostVectors - 1>(vectors, job, panel, rows);
  }
}

/// From the start of a panel to what the same job reads of the next one.
template <Reading kReading>
Lookahead lookahead_of(const TileJob& job, int64_t rows) {
  constexpr int64_t kRowBytes = kPanelWidth * sizeof(Weight<kReading>);
  constexpr int64_t kCacheLine = 64;
  constexpr int64_t kShortPanel = 32;
  if (job.b_stride <= kShortPanel || job.segments.empty()) return {};
  const int64_t distance = (job.backwards ? -job.b_stride : job.b_stride) + job.segments[0].b_row;
  const int64_t tiles = divide_up(rows, kPanelHeight);
  return {static_cast<uintptr_t>(distance * kRowBytes),
          tiles * kCacheLine <= kRowBytes ? kCacheLine : divide_up(kRowBytes, tiles)};
}

}  // namespace

template <bool kHalves>
void multiply_by_panels(const TileJob& job, std::span<const TileRow> rows) {
  constexpr Reading kReading = kHalves ? Reading::Halves : Reading::Whole;
  const Lookahead next = lookahead_of<kReading>(job, std::ssize(rows));
  const int64_t panels = divide_up(job.end_column - job.first_column, kPanelWidth);
  for (int64_t index = 0; index < panels; ++index) {
    const int64_t column = job.first_column + (job.backwards ? panels - 1 - index : index) * kPanelWidth;
    const int64_t width = std::min(kPanelWidth, job.end_column - column);
    const int64_t vectors = divide_up(width, kLanes);
    const auto* b = reinterpret_cast<const Weight<kReading>*>(job.b) + column * job.b_stride;
    Panel panel{b,
                vectors * kLanes,
                column,
                width - (vectors - 1) * kLanes,
                {std::bit_cast<uintptr_t>(b) + next.address, next.step}};
    multiply_vectors<kReading>(vectors, job, panel, rows);
  }
}

void multiply_by_rows(const TileJob& job, std::span<const TileRow> rows) {
  const int64_t tail = job.end_column % kLanes;
  const int64_t end = job.end_column - tail;
  for (int64_t column = job.first_column; column < end; column += kPanelWidth) {
    Panel panel{job.b + column, job.b_stride, column, kLanes, {std::bit_cast<uintptr_t>(job.b)}};
    multiply_vectors<Reading::Whole>(std::min(kPanelWidth, end - column) / kLanes, job, panel, rows);
  }
  if (tail == 0) return;
  Panel panel{job.b + end, job.b_stride, end, tail};
  multiply_panel<1, Reading::Ragged>(job, panel, rows);
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

TileFunction outer_product_tiles(TileKind kind) {
  if (kind == TileKind::Panels) return WEIR_SIMD_FUNCTION(dense::multiply_by_panels<false>);
  if (kind == TileKind::HalfPanels) return WEIR_SIMD_FUNCTION(dense::multiply_by_panels<true>);
  return WEIR_SIMD_FUNCTION(dense::multiply_by_rows);
}

}  // namespace weir
#endif
