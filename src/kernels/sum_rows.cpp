#include "kernels/sum_rows.h"

#include <algorithm>

#include "base/check.h"

namespace weir {
namespace {

template <class T>
void add_row(const T* __restrict row, int64_t width, T* __restrict sum) {
  // Groups of a fixed size are what the compiler turns into vectors.
  constexpr int kGroup = 8;
  int64_t done = 0;
  for (; done + kGroup <= width; done += kGroup) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kGroup; ++lane) sum[done + lane] += row[done + lane];
  }
  for (; done < width; ++done) sum[done] += row[done];
}

}  // namespace

template <class T>
void sum_rows(const SumRowsShape& shape, const T* input, const int64_t* indices, const int64_t* segments,
              T* sums, int64_t* counts) {
  std::fill_n(sums, shape.segments * shape.width, 0);
  std::fill_n(counts, shape.segments, 0);
  for (int64_t entry = 0; entry < shape.entries; ++entry) {
    const int64_t row = indices[entry];
    const int64_t segment = segments[entry];
    check(row >= 0 && row < shape.rows, "index {} is out of range for {} rows", row, shape.rows);
    check(segment >= 0 && segment < shape.segments, "segment {} is out of range for {} segments", segment,
          shape.segments);
    add_row(input + row * shape.width, shape.width, sums + segment * shape.width);
    ++counts[segment];
  }
}

template void sum_rows(const SumRowsShape&, const float*, const int64_t*, const int64_t*, float*, int64_t*);
template void sum_rows(const SumRowsShape&, const double*, const int64_t*, const int64_t*, double*, int64_t*);

}  // namespace weir
