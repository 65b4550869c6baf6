#include "kernels/dense/matrix_product.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/check.h"
#include "base/strided_copy.h"

namespace weir {
namespace {

/// A matrix of so many elements stays in the first-level cache whatever its order.
constexpr int64_t kSmallMatrix = 4096;
/// A batch with so many multiply-adds is worth dividing among threads.
constexpr double kLargeBatch = 1 << 21;

/// Packing `b` during the call costs about as much as a few rows of the product.
TileKind choose_kind(const MatrixLayout& b, int64_t rows, int64_t a_step, Packing packing) {
  const bool is_narrow = a_step == 1 && prefers_dot_products(b.columns, 1, b.depth);
  if (packing == Packing::AsHalves) return TileKind::HalfPanels;
  if (packing == Packing::Ahead) return is_narrow ? TileKind::Columns : TileKind::Panels;
  const bool has_dense_columns = a_step == 1 && (b.row_stride == 1 || b.depth == 1);
  const bool has_dense_rows = b.column_stride == 1 || b.columns == 1;
  if (has_dense_columns && is_narrow) return TileKind::Columns;
  const bool is_small = b.depth * std::max(b.columns, std::abs(b.row_stride)) <= kSmallMatrix;
  if (has_dense_rows && (rows <= 24 || is_small)) return TileKind::Rows;
  if (has_dense_columns && rows <= std::clamp<int64_t>(b.depth / 16, 1, 8)) return TileKind::Columns;
  return TileKind::Panels;
}

}  // namespace

struct MatrixProduct::Plan {
  std::array<RowAxis, kMaxRank> rows;
  size_t row_axes = 0;
  Segment segment;
  TiledProduct::Problem problem;
  MatrixLayout matrix;
  std::vector<BatchAxis> batches;
  int64_t batch_count = 1;
  int64_t row_count = 1;
  bool packs_ahead = false;

  TiledProduct product() {
    problem.rows = std::span(rows.data(), row_axes);
    problem.segments = std::span(&segment, 1);
    return TiledProduct(problem);
  }
};

MatrixProduct::Plan MatrixProduct::plan(const ProductLayouts& layouts, const Dims& addend_strides,
                                        const Activation& activation, Packing packing) {
  const auto& [a, b, c] = layouts;
  const int last = c.rank() - 1;
  Plan plan;
  plan.packs_ahead = packing != Packing::None;
  plan.matrix = {a.shape[last], c.shape[last], b.strides[last - 1], b.strides[last]};
  for (int axis = 0; axis < last; ++axis) {
    const RowAxis rows{c.shape[axis], a.strides[axis], addend_strides.empty() ? 0 : addend_strides[axis],
                       c.strides[axis]};
    if (axis == last - 1 || rows.size == 1 || b.strides[axis] == 0) {
      plan.rows[plan.row_axes++] = rows;
      plan.row_count *= rows.size;
    } else {
      plan.batches.insert(plan.batches.begin(), {rows, b.strides[axis]});
      plan.batch_count *= rows.size;
    }
  }
  const MatrixLayout& matrix = plan.matrix;
  const int64_t a_step = matrix.depth == 1 ? 1 : a.strides[last];
  const TileKind kind = choose_kind(matrix, plan.row_count, a_step, packing);
  int64_t b_stride = matrix.depth;
  if (kind == TileKind::Rows) b_stride = matrix.row_stride;
  if (kind == TileKind::Columns && !plan.packs_ahead) b_stride = matrix.column_stride;
  plan.segment.length = matrix.depth;
  plan.problem = {.kind = kind,
                  .columns = matrix.columns,
                  .a_step = a_step,
                  .b_stride = b_stride,
                  .activation = activation};
  return plan;
}

MatrixProduct::MatrixProduct(const ProductLayouts& layouts, const Dims& addend_strides,
                             const Activation& activation, Packing packing)
    : MatrixProduct(plan(layouts, addend_strides, activation, packing)) {}

MatrixProduct::MatrixProduct(Plan&& plan)
    : is_direct_(plan.batch_count == 1 && (plan.packs_ahead || plan.problem.kind != TileKind::Panels)),
      product_(plan.product()),
      kind_(plan.problem.kind),
      packs_ahead_(plan.packs_ahead),
      matrix_(plan.matrix),
      batches_(std::move(plan.batches)),
      batch_count_(plan.batch_count),
      splits_batches_(batch_count_ > 1 && static_cast<double>(batch_count_ * plan.row_count) *
                                                  static_cast<double>(matrix_.depth * matrix_.columns) >=
                                              kLargeBatch) {}

int64_t MatrixProduct::matrix_size() const {
  return kind_ == TileKind::Columns ? matrix_.depth * matrix_.columns : packed_size(matrix_);
}

int64_t MatrixProduct::packed_bytes() const {
  return checked_multiply(matrix_size(), batch_count_ * int64_t{sizeof(float)});
}

int64_t MatrixProduct::scratch_bytes(int threads) const {
  if (packs_ahead_ || kind_ != TileKind::Panels) return 0;
  return checked_multiply(matrix_size(), (splits_batches_ ? threads : 1) * int64_t{sizeof(float)});
}

void MatrixProduct::pack_matrix(const float* b, float* packed) const {
  if (kind_ != TileKind::Columns) {
    pack_panels(matrix_, b, packed);
  } else {
    StridedCopy(sizeof(float), {matrix_.columns, matrix_.depth}, {matrix_.column_stride, matrix_.row_stride},
                {matrix_.depth, 1})(b, packed);
  }
}

void MatrixProduct::pack(const float* b, float* packed) const {
  for (int64_t index = 0; index < batch_count_; ++index) {
    pack_matrix(locate({.b = b}, index).b, packed + index * matrix_size());
  }
}

ProductOperands MatrixProduct::locate(ProductOperands operands, int64_t index) const {
  for (const auto& [rows, b] : batches_) {
    const int64_t position = index < rows.size ? index : index % rows.size;
    index = index < rows.size ? 0 : index / rows.size;
    operands.b += position * b;
    if (operands.c == nullptr) continue;
    operands.a += position * rows.a;
    operands.c += position * rows.c;
    if (operands.addend != nullptr) operands.addend += position * rows.addend;
  }
  return operands;
}

void MatrixProduct::run_batches(const ProductOperands& operands, float* scratch,
                                const Workers& workers) const {
  const bool packs_now = !packs_ahead_ && kind_ == TileKind::Panels;
  const int64_t size = packs_ahead_ || packs_now ? matrix_size() : 0;
  const int parts = splits_batches_ ? static_cast<int>(std::min<int64_t>(workers.count(), batch_count_)) : 1;
  const auto run_part = [&](int part) {
    for (int64_t index = part; index < batch_count_; index += parts) {
      ProductOperands one = locate(operands, index);
      if (packs_ahead_) {
        one.b = operands.b + index * size;
      } else if (packs_now) {
        pack_matrix(one.b, scratch + part * size);
        one.b = scratch + part * size;
      }
      product_.run(one, parts == 1 ? workers : Workers::caller_only());
    }
  };
  if (parts == 1) {
    run_part(0);
  } else {
    workers.run(parts, run_part);
  }
}

}  // namespace weir
