#pragma once

#include <cstdint>
#include <span>

#include "kernels/activation.h"

/// The innermost loops of products, convolutions and pooling. Each fills a few rows of a result `c` from
/// runs of an input `a` and from weights `b`, keeping its sums in registers.
namespace weir {

/// Where one row of the result and its operands start. `addend` may be null, and may be `c`.
struct TileRow {
  const float* a;
  const float* addend;
  float* c;
};

/// Pairs `length` elements of a row of `a` with as many consecutive rows of `b`. A matrix product has one
/// segment. A convolution has one for each run of taps, which is why it needs no copy of its windows.
struct Segment {
  int64_t a_offset = 0;
  int64_t b_row = 0;
  int64_t length = 0;
};

enum class TileKind : uint8_t {
  Panels,      ///< `b` comes from `pack_panels`, and `b_stride` is its depth.
  HalfPanels,  ///< The same, after `narrow_to_halves`.
  Rows,        ///< `b` has dense rows, `b_stride` apart.
  Columns,     ///< `b` has dense columns, `b_stride` apart, and `a` has dense rows.
  // Below, each column of the result comes from the same column of `a`, and a segment counts taps.
  Depthwise,  ///< `b` is as for `Rows`.
  Filter,     ///< All columns share one weight for each tap, and one bias.
  Average,    ///< The sum times `scale`.
  Maximum,
};

/// `c = clamp(a b + bias + addend)` for the columns from `first_column` up to `end_column`.
struct TileJob {
  std::span<const Segment> segments;
  int64_t a_step = 1;
  const float* b = nullptr;
  int64_t b_stride = 0;
  /// May be null.
  const float* bias = nullptr;
  /// A multiple of `panel_width()`.
  int64_t first_column = 0;
  int64_t end_column = 0;
  /// `None` or `Clamp`.
  Activation clamp;
  float scale = 1;
  /// Visits the last panel first.
  bool backwards = false;
};

using TileFunction = void (*)(const TileJob& job, std::span<const TileRow> rows);

/// For panels and `Rows`: vectors run along the columns of the result.
TileFunction outer_product_tiles(TileKind kind);
/// For `Columns`: vectors run along the sum.
TileFunction dot_product_tiles();
/// For the other kinds.
TileFunction channel_tiles(TileKind kind);

}  // namespace weir
