#include "formats/tensorflow/ops/sparse_tensor.h"

#include <algorithm>

#include "formats/tensorflow/ops/operands.h"
#include "ops/sparse.h"

namespace weir::tensorflow {

using namespace ops;

SparseTensor SparseTensor::from_rows(Expr values, Expr lengths) {
  return {ragged_coordinates(lengths), values, join_ints({dim_of(lengths, 0), longest(lengths)})};
}

SparseTensor SparseTensor::picked(Expr positions) const {
  return {gather(coordinates, positions, 0), gather(values, positions, 0), shape};
}

SparseTensor SparseTensor::filtered(Expr keeps) const { return picked(flattened(argwhere(keeps))); }

SparseTensor SparseTensor::sorted() const { return picked(sparse_order(coordinates)); }

Expr row_lengths_of(Expr rows, Expr count) {
  return scatter_nd(zeros(DType::Int64, join_ints({count})), row_addresses(rows),
                    full_like(as_indices(rows), 1), Combine::Add, OutOfRange::Error);
}

std::span<const int64_t> checked_splits(const Tensor& splits, int64_t size) {
  const auto values = splits.values<const int64_t>();
  check(!values.empty() && values.front() == 0 && values.back() == size && std::ranges::is_sorted(values),
        "row splits must rise from 0 to the number of values, {}", size);
  return values;
}

}  // namespace weir::tensorflow
