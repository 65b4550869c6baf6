#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/workers.h"
#include "kernels/dense/activate.h"
#include "kernels/dense/tiles.h"
#include "weir/shape.h"

namespace weir {

/// The memory of `c = activation(a b + bias + addend)`. `bias` and `addend` may be null.
struct ProductOperands {
  const float* a = nullptr;
  const float* b = nullptr;
  const float* bias = nullptr;
  const float* addend = nullptr;
  float* c = nullptr;
};

/// One of the nested loops over the rows of a result, with each operand's stride.
struct RowAxis {
  int64_t size = 1;
  int64_t a = 0;
  int64_t addend = 0;
  int64_t c = 0;
};

/// Drives tiles over a whole result: blocks for the caches, the activation, and threads.
class TiledProduct {
 public:
  struct Problem {
    TileKind kind = TileKind::Panels;
    /// Outermost first, at most `kMaxRank`. The operands' rows are dense, except as `a_step` says.
    std::span<const RowAxis> rows;
    std::span<const Segment> segments;
    int64_t columns = 0;
    int64_t a_step = 1;
    int64_t b_stride = 0;
    Activation activation;
    float scale = 1;
  };

  explicit TiledProduct(const Problem& problem);

  /// A caller that uses the same weights again and again alternates `backwards`, so that each call starts
  /// with what the one before left in the cache.
  void run(const ProductOperands& operands, const Workers& workers, bool backwards = false) const;

 private:
  void set_rows(std::span<const RowAxis> rows);
  void set_passes(const Problem& problem);
  void locate_rows(const ProductOperands& operands, int64_t first, std::span<TileRow> rows) const;
  void run_on_threads(const ProductOperands& operands, const TileJob& job, const Workers& workers) const;
  void run_part(const ProductOperands& operands, const TileJob& job, int64_t first_row,
                int64_t end_row) const;
  void run_passes(TileJob job, std::span<TileRow> rows) const;
  void activate(const TileJob& job, std::span<const TileRow> rows) const;

  TileFunction tiles_ = nullptr;
  TileJob job_;
  RowAxis inner_;
  int64_t row_count_ = 1;
  int64_t block_rows_ = 0;
  /// How many threads the work is worth.
  int64_t most_parts_ = 1;
  InPlaceActivation activate_ = nullptr;
  Activation activation_;
  std::vector<Segment> segments_;
  /// A long sum is added up in passes, each ending before one of these segments. Empty for a single pass.
  std::vector<size_t> pass_ends_;
  /// Innermost first.
  std::vector<RowAxis> outer_;
};

/// Whether `Columns` tiles beat the other kinds on a row with these many columns and segments of a length.
bool prefers_dot_products(int64_t columns, int64_t segments, int64_t length);

}  // namespace weir
