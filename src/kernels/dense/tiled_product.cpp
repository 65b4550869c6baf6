#include "kernels/dense/tiled_product.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "kernels/dense/packing.h"

namespace weir {
namespace {

/// A multiple of every tile's height.
constexpr int64_t kRowUnit = 24;
constexpr int64_t kMostBlockRows = 4 * kRowUnit;
/// The elements of `a` in a block of rows, which stay in the second-level cache while all of `b` goes by.
constexpr int64_t kBlockElements = int64_t{48} << 10;
/// The most terms of a sum in one pass, so that a panel stays in that cache too.
constexpr int64_t kPassDepth = 1024;
/// So many rows are a single tile, which reads `b` only once.
constexpr int64_t kTileRows = 6;
/// Multiply-adds that take long enough to be worth waking a thread.
constexpr double kWorkPerThread = 1 << 18;

bool is_outer_product(TileKind kind) {
  return kind == TileKind::Panels || kind == TileKind::HalfPanels || kind == TileKind::Rows;
}

TileFunction tiles_of(TileKind kind) {
  if (is_outer_product(kind)) return outer_product_tiles(kind);
  return kind == TileKind::Columns ? dot_product_tiles() : channel_tiles(kind);
}

bool continues(const RowAxis& inner, const RowAxis& outer) {
  return outer.a == inner.a * inner.size && outer.addend == inner.addend * inner.size &&
         outer.c == inner.c * inner.size;
}

/// Where part `index` of `parts` starts, in whole units.
int64_t part_start(int64_t size, int64_t unit, int64_t index, int64_t parts) {
  return std::min(size, divide_up(size, unit) * index / parts * unit);
}

}  // namespace

TiledProduct::TiledProduct(const Problem& problem)
    : tiles_(tiles_of(problem.kind)),
      job_{.a_step = problem.a_step,
           .b_stride = problem.b_stride,
           .end_column = problem.columns,
           .scale = problem.scale},
      activate_(in_place_activation(problem.activation.kind)),
      activation_(problem.activation) {
  if (activation_.kind == Activation::Kind::Clamp) job_.clamp = activation_;
  set_rows(problem.rows);
  set_passes(problem);
}

void TiledProduct::set_rows(std::span<const RowAxis> rows) {
  for (size_t index = rows.size(); index-- > 0;) {
    const RowAxis& axis = rows[index];
    row_count_ *= axis.size;
    RowAxis& last = outer_.empty() ? inner_ : outer_.back();
    if (last.size == 1) {
      last = axis;
    } else if (axis.size == 1 || continues(last, axis)) {
      last.size *= axis.size;
    } else {
      outer_.push_back(axis);
    }
  }
}

void TiledProduct::set_passes(const Problem& problem) {
  int64_t depth = 0;
  for (const Segment& segment : problem.segments) depth += segment.length;
  int64_t pass_depth = depth;
  if (is_outer_product(problem.kind) && row_count_ > kTileRows && depth > kPassDepth) {
    pass_depth = divide_up(depth, divide_up(depth, kPassDepth));
    int64_t room = pass_depth;
    for (Segment rest : problem.segments) {
      while (rest.length > 0) {
        if (room == 0) {
          pass_ends_.push_back(segments_.size());
          room = pass_depth;
        }
        const int64_t length = std::min(room, rest.length);
        segments_.push_back({rest.a_offset, rest.b_row, length});
        rest = {rest.a_offset + length * problem.a_step, rest.b_row + length, rest.length - length};
        room -= length;
      }
    }
    pass_ends_.push_back(segments_.size());
  } else {
    segments_.assign(problem.segments.begin(), problem.segments.end());
  }
  const int64_t fitting = kBlockElements / std::max<int64_t>(pass_depth, 1) / kRowUnit * kRowUnit;
  block_rows_ = std::clamp(fitting, kRowUnit, kMostBlockRows);

  // Tiles that load an operand for each multiply-add are a few times slower than their count suggests.
  const bool reuses_loads = is_outer_product(problem.kind) && row_count_ >= kTileRows;
  const double work = static_cast<double>(row_count_) * static_cast<double>(depth) *
                      static_cast<double>(problem.columns) * (reuses_loads ? 1 : 4);
  most_parts_ = static_cast<int64_t>(std::min(work / kWorkPerThread, 1024.0));
}

void TiledProduct::run(const ProductOperands& operands, const Workers& workers, bool backwards) const {
  TileJob job = job_;
  job.segments = segments_;
  job.b = operands.b;
  job.bias = operands.bias;
  job.backwards = backwards;
  if (most_parts_ > 1 && workers.count() > 1) {
    run_on_threads(operands, job, workers);
  } else if (row_count_ > 1) {
    run_part(operands, job, 0, row_count_);
  } else if (row_count_ == 1) {
    const TileRow row{operands.a, operands.addend, operands.c};
    tiles_(job, std::span(&row, 1));
    if (activate_ != nullptr) activate_(activation_, row.c, job.end_column);
  }
}

void TiledProduct::run_on_threads(const ProductOperands& operands, const TileJob& job,
                                  const Workers& workers) const {
  const int parts = static_cast<int>(std::min<int64_t>(most_parts_, workers.count()));
  const int64_t width = panel_width();
  // Each thread reads all of the operand that is not divided, so divide the larger.
  const bool by_columns =
      job.end_column > row_count_ && job.end_column >= (row_count_ < 2 * kTileRows ? 1 : 2) * width * parts;
  workers.run(parts, [&](int part) {
    if (by_columns) {
      TileJob share = job;
      share.first_column = part_start(job.end_column, width, part, parts);
      share.end_column = part_start(job.end_column, width, part + 1, parts);
      run_part(operands, share, 0, row_count_);
    } else {
      run_part(operands, job, part_start(row_count_, kTileRows, part, parts),
               part_start(row_count_, kTileRows, part + 1, parts));
    }
  });
}

inline void TiledProduct::locate_rows(const ProductOperands& operands, int64_t first,
                                      std::span<TileRow> rows) const {
  for (size_t filled = 0; filled < rows.size();) {
    int64_t position = first + static_cast<int64_t>(filled);
    RowAxis offset;
    if (!outer_.empty()) {
      int64_t line = position / inner_.size;
      position %= inner_.size;
      for (const RowAxis& axis : outer_) {
        const int64_t index = line % axis.size;
        line /= axis.size;
        offset = {1, offset.a + index * axis.a, offset.addend + index * axis.addend,
                  offset.c + index * axis.c};
      }
    }
    const RowAxis step = inner_;
    const bool has_addend = operands.addend != nullptr;
    const int64_t addend_step = has_addend ? step.addend : 0;
    const float* a = operands.a + offset.a + position * step.a;
    const float* addend = has_addend ? operands.addend + offset.addend + position * step.addend : nullptr;
    float* c = operands.c + offset.c + position * step.c;
    const int64_t count = std::min<int64_t>(step.size - position, rows.size() - filled);
    for (int64_t row = 0; row < count; ++row) {
      rows[filled++] = {a + row * step.a, addend + row * addend_step, c + row * step.c};
    }
  }
}

void TiledProduct::run_part(const ProductOperands& operands, const TileJob& job, int64_t first_row,
                            int64_t end_row) const {
  std::array<TileRow, kMostBlockRows + kRowUnit> block;
  while (first_row < end_row) {
    // A few rows left over would cost a pass over `b` of their own.
    const int64_t count = end_row - first_row < block_rows_ + kRowUnit ? end_row - first_row : block_rows_;
    const std::span rows(block.data(), count);
    locate_rows(operands, first_row, rows);
    if (pass_ends_.empty()) {
      tiles_(job, rows);
    } else {
      run_passes(job, rows);
    }
    if (activate_ != nullptr) activate(job, rows);
    first_row += count;
  }
}

void TiledProduct::run_passes(TileJob job, std::span<TileRow> rows) const {
  size_t first = 0;
  for (const size_t end : pass_ends_) {
    job.segments = std::span(segments_).subspan(first, end - first);
    job.clamp = end == segments_.size() ? job_.clamp : Activation{};
    tiles_(job, rows);
    job.bias = nullptr;
    for (TileRow& row : rows) row.addend = row.c;
    first = end;
  }
}

void TiledProduct::activate(const TileJob& job, std::span<const TileRow> rows) const {
  const int64_t width = job.end_column - job.first_column;
  for (size_t row = 0; row < rows.size();) {
    float* start = rows[row].c;
    int64_t count = 0;
    for (; row < rows.size() && rows[row].c == start + count; ++row) count += width;
    activate_(activation_, start + job.first_column, count);
  }
}

bool prefers_dot_products(int64_t columns, int64_t segments, int64_t length) {
  // Counts vector instructions. Summing the lanes of a result takes about eight.
  const int64_t lanes = vector_lanes();
  const auto across = static_cast<double>(divide_up(columns, lanes)) * static_cast<double>(segments * length);
  const auto along =
      static_cast<double>(columns) * static_cast<double>(segments * divide_up(length, lanes) + 8);
  return along < 0.75 * across;
}

}  // namespace weir
