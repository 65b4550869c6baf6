// Ops that read, write and keep diagonals of matrices.

#include <algorithm>
#include <array>
#include <numeric>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/linalg.h"
#include "transform/choice.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// Neighbouring diagonals, packed as the rows of a matrix, highest first. A single one is a vector.
struct Band {
  int64_t lowest = 0;
  int64_t highest = 0;
  /// Whether a short diagonal above, or below, the main one is packed at the end of its row.
  bool right_aligns_upper = false;
  bool right_aligns_lower = false;
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t count() const { return highest - lowest + 1; }
  int packed_rank() const { return count() == 1 ? 1 : 2; }
  int64_t width() const {
    return std::min(rows + std::min<int64_t>(highest, 0), columns - std::max<int64_t>(lowest, 0));
  }
  Dims packed_shape() const { return count() == 1 ? Dims{width()} : Dims{count(), width()}; }

  void fit(int64_t matrix_rows, int64_t matrix_columns) {
    rows = matrix_rows;
    columns = matrix_columns;
    for (const int64_t diagonal : {lowest, highest}) {
      check(diagonal == 0 || (diagonal > -rows && diagonal < columns), "a {} by {} matrix has no diagonal {}",
            rows, columns, diagonal);
    }
  }

  /// Calls `visit` with the flat place of each element in the matrix, and its place when packed.
  void for_each(FunctionRef<void(int64_t, int64_t)> visit) const {
    if (width() == 0) return;
    for (int64_t diagonal = lowest; diagonal <= highest; ++diagonal) {
      const int64_t row = std::max<int64_t>(-diagonal, 0);
      const int64_t column = std::max<int64_t>(diagonal, 0);
      const int64_t length = std::min(rows - row, columns - column);
      const bool is_right_aligned =
          (diagonal < 0 || right_aligns_upper) && (diagonal > 0 || right_aligns_lower);
      const int64_t start = (highest - diagonal) * width() + (is_right_aligned ? width() - length : 0);
      for (int64_t step = 0; step < length; ++step)
        visit((row + step) * columns + column + step, start + step);
    }
  }
};

/// From the numbers of the diagonals, which the first version of each op lacks, and the third's alignment.
Band band_of(const OpContext& op, Expr numbers) {
  if (!numbers) return {};
  const std::vector<int64_t> range = numbers.ints();
  check((range.size() == 1 || range.size() == 2) && range.front() <= range.back(),
        "expected a diagonal or a rising pair of them, but got [{}]", range);
  Band band{range.front(), range.back()};
  if (op.node().op.ends_with("V3")) {
    std::tie(band.right_aligns_upper, band.right_aligns_lower) =
        choice<std::pair<bool, bool>>(op, "align",
                                      {{"LEFT_LEFT", {false, false}},
                                       {"LEFT_RIGHT", {false, true}},
                                       {"RIGHT_LEFT", {true, false}},
                                       {"RIGHT_RIGHT", {true, true}}});
  }
  return band;
}

Expr flatten_last(Expr x, int count) {
  check(x.rank() >= count, "expected at least {} axes, but got shape {}", count, x.shape());
  return merge_axes(x, x.rank() - count, x.rank());
}

/// `x` with one more element along its last axis: `padding`, or else zero.
Expr with_padding(Expr x, Expr padding) {
  Dims after = Dims::filled(x.rank(), 0);
  after.back() = 1;
  return pad(x, Dims::filled(x.rank(), 0), after, PadMode::Constant, padding);
}

Tensor places_filled(const Dims& shape, int64_t place) {
  const Tensor places = Tensor::empty(DType::Int64, shape);
  std::ranges::fill(places.values<int64_t>(), place);
  return places;
}

Expr pick(Expr x, const Tensor& places) { return gather(x, x.builder().constant(places), -1); }

Expr packed_band(Expr matrices, Band band, Expr padding) {
  band.fit(matrices.dim(-2), matrices.dim(-1));
  const Tensor places = places_filled(band.packed_shape(), checked_multiply(band.rows, band.columns));
  band.for_each([&](int64_t in_matrix, int64_t packed) { places.data<int64_t>()[packed] = in_matrix; });
  return pick(with_padding(flatten_last(matrices, 2), padding), places);
}

/// Matrices with `diagonals` in their band. `places` says where among `others` the other elements are.
Expr with_band(Expr diagonals, const Band& band, Expr others, const Tensor& places) {
  const Expr flat = flatten_last(diagonals, band.packed_rank());
  check(diagonals.dim(-1) == band.width() && flat.dim(-1) == band.count() * band.width(),
        "expected diagonals of shape {} for each matrix, but got {}", band.packed_shape(), diagonals.shape());
  const int64_t start = others.dim(-1);
  band.for_each(
      [&](int64_t in_matrix, int64_t packed) { places.data<int64_t>()[in_matrix] = start + packed; });
  return pick(concat({others, flat}, -1), places);
}

/// A negative size is the least that fits. If both are, the matrices are square.
Expr matrices_of(Expr diagonals, Band band, int64_t rows, int64_t columns, Expr padding) {
  const int64_t least_rows = diagonals.dim(-1) - std::min<int64_t>(band.highest, 0);
  const int64_t least_columns = diagonals.dim(-1) + std::max<int64_t>(band.lowest, 0);
  if (rows < 0 && columns < 0) rows = columns = std::max(least_rows, least_columns);
  band.rows = rows < 0 ? least_rows : rows;
  band.columns = columns < 0 ? least_columns : columns;
  const Expr others = with_padding(slice(flatten_last(diagonals, band.packed_rank()), -1, 0, 0), padding);
  return with_band(diagonals, band, others, places_filled({band.rows, band.columns}, 0));
}

Exprs make_matrices(OpContext& op) {
  return matrices_of(op[0], band_of(op, op[1]), op[2] ? op[2].to_int() : -1, op[3] ? op[3].to_int() : -1,
                     op[4]);
}

Exprs read_band(OpContext& op) { return packed_band(op[0], band_of(op, op[1]), op[2]); }

Exprs write_band(OpContext& op) {
  Band band = band_of(op, op[2]);
  band.fit(op[0].dim(-2), op[0].dim(-1));
  const Tensor places = Tensor::empty(DType::Int64, {band.rows, band.columns});
  std::iota(places.data<int64_t>(), places.data<int64_t>() + places.size(), 0);
  return with_band(op[1], band, flatten_last(op[0], 2), places);
}

/// A negative count keeps that whole triangle.
Exprs keep_band(OpContext& op) {
  const Expr diagonals = diagonal_numbers(dim_of(op[0], -2), dim_of(op[0], -1));
  const auto is_within = [](Expr distances, Expr count) {
    return bitwise_or(less(count, like(count, 0)), less_equal(distances, as_indices(count)));
  };
  return where(bitwise_and(is_within(-diagonals, op[1]), is_within(diagonals, op[2])), op[0],
               zeros(op[0].dtype(), op.builder().ints({})));
}

Exprs make_diagonal_tensor(OpContext& op) {
  return reshape(matrices_of(flattened(op[0]), {}, -1, -1, {}),
                 join_ints({shape_of(op[0]), shape_of(op[0])}));
}

Exprs read_tensor_diagonal(OpContext& op) {
  const Dims& dims = op[0].static_dims();
  const Dims half = dims.sub(0, dims.size() / 2);
  check(!half.empty() && half == dims.sub(half.size(), dims.size()),
        "shape {} does not have two equal halves", dims);
  return reshape(slice(flattened(op[0]), 0, 0, kPastEnd, half.product() + 1), half);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Diag(diagonal: T) -> (output: T) {T: type}", make_diagonal_tensor},
    {"DiagPart(input: T) -> (diagonal: T) {T: type}", read_tensor_diagonal},
    {"MatrixDiag(diagonal: T) -> (output: T) {T: type}", make_matrices},
    {"MatrixDiagV2(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> (output: T) "
     "{T: type}",
     make_matrices},
    {"MatrixDiagV3(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> (output: T) "
     "{T: type, align: string = 'RIGHT_LEFT'}",
     make_matrices},
    {"MatrixDiagPart(input: T) -> (diagonal: T) {T: type}", read_band},
    {"MatrixDiagPartV2(input: T, k: int32, padding_value: T) -> (diagonal: T) {T: type}", read_band},
    {"MatrixDiagPartV3(input: T, k: int32, padding_value: T) -> (diagonal: T) {T: type, align: string = "
     "'RIGHT_LEFT'}",
     read_band},
    {"MatrixSetDiag(input: T, diagonal: T) -> (output: T) {T: type}", write_band},
    {"MatrixSetDiagV2(input: T, diagonal: T, k: int32) -> (output: T) {T: type}", write_band},
    {"MatrixSetDiagV3(input: T, diagonal: T, k: int32) -> (output: T) {T: type, align: string = "
     "'RIGHT_LEFT'}",
     write_band},
    {"MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex) -> (band: T) {T: type, Tindex: type = "
     "int64}",
     keep_band},
});

}  // namespace

std::span<const OpDef> diagonal_ops() { return kOps; }

}  // namespace weir::tensorflow
