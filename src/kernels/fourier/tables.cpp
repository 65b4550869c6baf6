#include "kernels/fourier/tables.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/arithmetic.h"

namespace weir::fourier {
namespace {

bool has_small_factors(int64_t length) {
  for (const int prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

/// Entry `i` is e^(-2πi `numerator(i)` / `period`).
template <class T, class Numerator>
Factors<T> roots_of_unity(int64_t count, int64_t lanes, int64_t period, const Numerator& numerator) {
  const auto padded = static_cast<size_t>(round_up(count, lanes));
  Factors<T> roots{std::vector<T>(padded), std::vector<T>(padded)};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t turned = numerator(i) % period;
    const double angle = -2 * std::numbers::pi * static_cast<double>(turned) / static_cast<double>(period);
    // Quarter turns are exact, so that real bins have no imaginary residue.
    const bool is_on_axis = 4 * turned % period == 0;
    roots.real[i] = static_cast<T>(is_on_axis ? std::round(std::cos(angle)) : std::cos(angle));
    roots.imaginary[i] = static_cast<T>(is_on_axis ? std::round(std::sin(angle)) : std::sin(angle));
  }
  return roots;
}

template <class T>
ColumnPasses<T> make_passes(int64_t rows, int64_t width) {
  ColumnPasses<T> passes{rows, width, {}};
  int64_t left = rows;
  for (const int radix : {4, 2, 3, 5, 7}) {
    for (; left % radix == 0; left /= radix) {
      const int64_t groups = left / radix;
      passes.stages.push_back(
          {radix, groups, roots_of_unity<T>(groups * (radix - 1), 1, left, [&](int64_t i) {
             return i / (radix - 1) * (i % (radix - 1) + 1);
           })});
    }
  }
  return passes;
}

/// The factor of `size` that wastes the fewest lanes.
int64_t best_row_count(int64_t size, int64_t lanes) {
  int64_t best = 1;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t rows = 1; rows * rows <= size; ++rows) {
    if (size % rows != 0) continue;
    const int64_t cost = round_up(rows, lanes) * round_up(size / rows, lanes);
    if (cost <= least) {
      least = cost;
      best = rows;
    }
  }
  return best;
}

}  // namespace

template <class T>
Tables<T> make_tables(int64_t length, int64_t lanes) {
  Tables<T> tables{length, lanes};
  int64_t size = length;
  if (!has_small_factors(length)) {
    size = 2 * length - 1;
    while (!has_small_factors(size)) ++size;
    tables.chirp = roots_of_unity<T>(length, lanes, 2 * length, [](int64_t i) { return i * i; });
  }
  const int64_t rows = best_row_count(size, lanes);
  const int64_t width = round_up(size / rows, lanes);
  tables.first = make_passes<T>(rows, width);
  tables.second = make_passes<T>(size / rows, round_up(rows, lanes));
  tables.twist =
      roots_of_unity<T>(rows * width, lanes, size, [&](int64_t i) { return i / width * (i % width); });
  tables.fold = roots_of_unity<T>(length + 1, lanes, 4 * length, [&](int64_t i) { return 2 * i + length; });
  return tables;
}

template Tables<float> make_tables(int64_t length, int64_t lanes);
template Tables<double> make_tables(int64_t length, int64_t lanes);

}  // namespace weir::fourier
