#pragma once

#include <cstdint>

namespace weir {

struct SumRowsShape {
  int64_t rows = 0;
  int64_t width = 0;
  int64_t entries = 0;
  int64_t segments = 0;
};

/// For each entry, adds row `indices[entry]` of `[rows, width]` floats or doubles to row `segments[entry]` of
/// `sums`, and counts it. Refuses an index or segment that is out of range.
template <class T>
void sum_rows(const SumRowsShape& shape, const T* input, const int64_t* indices, const int64_t* segments,
              T* sums, int64_t* counts);

}  // namespace weir
