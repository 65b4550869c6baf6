#include "ops/sparse.h"

#include <algorithm>
#include <numeric>

#include "base/dispatch.h"
#include "kernels/sum_rows.h"
#include "ops/evaluated.h"
#include "ops/gradients/sampling.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

/// The rows of a matrix of coordinates.
struct Coordinates {
  explicit Coordinates(const Tensor& tensor) : all(tensor.values<const int64_t>()) {
    check(tensor.rank() == 2, "coordinates must be a matrix, but have shape {}", tensor.shape());
    count = tensor.shape()[0];
    rank = tensor.shape()[1];
  }
  std::span<const int64_t> operator[](int64_t entry) const { return all.subspan(entry * rank, rank); }

  std::span<const int64_t> all;
  int64_t count = 0;
  int64_t rank = 0;
};

Tensors enumerate(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const auto lengths = inputs[0].values<const int64_t>();
  int64_t total = 0;
  for (const int64_t length : lengths) {
    check(length >= 0, "a row's length must not be negative, but is {}", length);
    total = checked_add(total, length);
  }
  const Tensor coordinates = Tensor::empty(DType::Int64, {total, 2});
  auto* next = coordinates.data<int64_t>();
  for (int64_t row = 0; row < std::ssize(lengths); ++row) {
    for (int64_t place = 0; place < lengths[row]; ++place) {
      *next++ = row;
      *next++ = place;
    }
  }
  return {coordinates};
}

Dims resolved_shape(const Dims& from, Dims to) {
  check(std::ranges::all_of(from, [](int64_t size) { return size >= 0; }) &&
            std::ranges::all_of(to, [](int64_t size) { return size >= -1; }) &&
            std::ranges::count(to, -1) <= 1,
        "cannot reshape a sparse tensor from {} to {}", from, to);
  if (auto* free = std::ranges::find(to, -1); free != to.end()) {
    *free = 1;
    check(to.product() > 0, "cannot work out a size where another is zero");
    *free = from.product() / to.product();
  }
  check(from.product() == to.product(), "cannot reshape a sparse tensor from {} to {}", from, to);
  return to;
}

Tensors reshape_coordinates(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Coordinates coordinates(inputs[0]);
  const Dims from(inputs[1].values<const int64_t>());
  const Dims to = resolved_shape(from, Dims(inputs[2].values<const int64_t>()));
  check(coordinates.rank == from.size(), "coordinates {} do not go with shape {}", inputs[0].shape(), from);
  const Tensor shape = Tensor::vector<int64_t>({to.begin(), to.end()});
  if (from == to) return {inputs[0].owned(), shape};
  const Tensor result = Tensor::empty(DType::Int64, {coordinates.count, to.size()});
  for (int64_t entry = 0; entry < coordinates.count; ++entry) {
    int64_t offset = 0;
    for (int axis = 0; axis < from.size(); ++axis) {
      const int64_t coordinate = coordinates[entry][axis];
      check(coordinate >= 0 && coordinate < from[axis], "entry {} lies outside shape {}", entry, from);
      offset = offset * from[axis] + coordinate;
    }
    for (int axis = to.size() - 1; axis >= 0; offset /= to[axis--]) {
      result.data<int64_t>()[entry * to.size() + axis] = offset % to[axis];
    }
  }
  return {result, shape};
}

Tensors sort_coordinates(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Coordinates coordinates(inputs[0]);
  const Tensor result = Tensor::empty(DType::Int64, {coordinates.count});
  const auto order = result.values<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(coordinates[a], coordinates[b]);
  });
  return {result};
}

Tensors fill_rows(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Coordinates coordinates(inputs[0]);
  const auto row_count = only_element<int64_t>(inputs[1], "the number of rows");
  check(coordinates.rank > 0, "a sparse scalar has no rows");
  const Tensor is_empty = Tensor::empty(DType::Bool, {row_count});
  const Tensor cursors = Tensor::zeros(DType::Int64, {row_count});
  const auto next_in_row = cursors.values<int64_t>();
  for (int64_t entry = 0; entry < coordinates.count; ++entry) {
    const int64_t row = coordinates[entry][0];
    check(row >= 0 && row < row_count, "entry {} lies in row {}, but there are {}", entry, row, row_count);
    ++next_in_row[row];
  }
  const int64_t total = coordinates.count + std::ranges::count(next_in_row, 0);
  const Tensor filled = Tensor::zeros(DType::Int64, {total, coordinates.rank});
  const Tensor sources = Tensor::empty(DType::Int64, {total});
  for (int64_t row = 0, start = 0; row < row_count; ++row) {
    const int64_t length = std::exchange(next_in_row[row], start);
    is_empty.data<bool>()[row] = length == 0;
    filled.data<int64_t>()[start * coordinates.rank] = row;
    sources.data<int64_t>()[start] = coordinates.count;
    start += std::max<int64_t>(length, 1);
  }
  const Tensor destinations = Tensor::empty(DType::Int64, {coordinates.count});
  for (int64_t entry = 0; entry < coordinates.count; ++entry) {
    const int64_t place = next_in_row[coordinates[entry][0]]++;
    std::ranges::copy(coordinates[entry], filled.data<int64_t>() + place * coordinates.rank);
    sources.data<int64_t>()[place] = entry;
    destinations.data<int64_t>()[entry] = place;
  }
  return {filled, sources, is_empty, destinations};
}

void infer_sum_rows(Inference& inference) {
  Dims dims = inference.dims(0);
  const std::vector<int64_t> count = inference.ints(3);
  check(!dims.empty(), "a scalar has no rows to sum");
  check(inference.dims(1).size() == 1 && inference.dims(2).size() == 1 && count.size() == 1,
        "expected vectors of indices and segments, and one count");
  match_dims(inference.dims(1)[0], inference.dims(2)[0], "the number of indices and segments");
  check(count[0] >= 0 || count[0] == kUnknownInt, "cannot make {} segments", count[0]);
  dims[0] = count[0] == kUnknownInt ? kUnknownDim : count[0];
  inference.result(inference.dtype(0), dims);
  inference.result(DType::Int64, Dims{dims[0]});
}

Kernel bind_sum_rows(Binding& binding) {
  const Dims& dims = binding.input(0).shape();
  const SumRowsShape shape{.rows = dims[0],
                           .width = dims.sub(1, dims.size()).product(),
                           .entries = binding.input(1).size(),
                           .segments = binding.output(1).size()};
  binding.flops = static_cast<double>(shape.entries * shape.width);
  return dispatch(kFloatTypes, binding.input(0).dtype(), [&]<class T>() -> Kernel {
    return [shape](const Buffers& buffers) {
      sum_rows(shape, buffers.in<T>(0), buffers.in<int64_t>(1), buffers.in<int64_t>(2), buffers.out<T>(0),
               buffers.out<int64_t>(1));
    };
  });
}

constexpr Primitive kRaggedCoordinates = evaluated("ragged_coordinates", enumerate);
constexpr Primitive kSparseReshape = evaluated("sparse_reshape", reshape_coordinates);
constexpr Primitive kSparseOrder = evaluated("sparse_order", sort_coordinates);
constexpr Primitive kSparseFillRows = evaluated("sparse_fill_rows", fill_rows);
constexpr Primitive kSumRows{.name = "sum_rows",
                             .infer = infer_sum_rows,
                             .bind = bind_sum_rows,
                             .value_inputs = 1U << 3,
                             .computes_in_f32 = true,
                             .gradient = gradients::sum_rows};

Expr int64s(Expr x) { return ops::cast(x, DType::Int64); }

}  // namespace

namespace ops {

Expr ragged_coordinates(Expr lengths) {
  return apply_declared(kRaggedCoordinates, {int64s(lengths)}, {{DType::Int64, Dims{kUnknownDim, 2}}})[0];
}

Expr row_splits(Expr lengths) {
  return accumulate(Reduction::Sum, concat({lengths.builder().ints({0}), int64s(lengths)}, 0), 0);
}

Expr row_lengths(Expr splits) { return int64s(slice(splits, 0, 1, kPastEnd) - slice(splits, 0, 0, -1)); }

Expr longest(Expr lengths) {
  return maximum(reduce(Reduction::Max, int64s(lengths), {0}), lengths.builder().index(0));
}

Expr count_covering(Expr numbers) {
  const Expr largest = as_indices(all_axes(Reduction::Max, numbers));
  return maximum(largest, like(largest, -1)) + 1;
}

Exprs sparse_reshape(Expr coordinates, Expr shape, Expr new_shape) {
  const int64_t rank = known_dim(new_shape, 0);
  return apply_declared(kSparseReshape, {int64s(coordinates), int64s(shape), int64s(new_shape)},
                        {{DType::Int64, Dims{known_dim(coordinates, 0), rank}}, {DType::Int64, Dims{rank}}});
}

Expr sparse_order(Expr coordinates) {
  return apply_declared(kSparseOrder, {int64s(coordinates)},
                        {{DType::Int64, Dims{known_dim(coordinates, 0)}}})[0];
}

Exprs sparse_fill_rows(Expr coordinates, Expr row_count) {
  return apply_declared(kSparseFillRows, {int64s(coordinates), int64s(row_count)},
                        {{DType::Int64, Dims{kUnknownDim, known_dim(coordinates, 1)}},
                         Declared::vector(DType::Int64),
                         {DType::Bool, Dims{known_size(row_count)}},
                         {DType::Int64, Dims{known_dim(coordinates, 0)}}});
}

Exprs sum_rows(Expr x, Expr indices, Expr segments, Expr count) {
  return x.builder().apply_all(kSumRows, {x, int64s(indices), int64s(segments), int64s(count)});
}

}  // namespace ops
}  // namespace weir
