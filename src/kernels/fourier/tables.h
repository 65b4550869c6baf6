#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace weir::fourier {

/// Complex numbers with their parts apart, and zeros after them up to a whole vector.
template <class T>
struct Factors {
  std::vector<T> real;
  std::vector<T> imaginary;
};

/// One pass of Stockham's algorithm.
template <class T>
struct Stage {
  int radix = 0;
  int64_t groups = 0;
  /// `radix - 1` for each group.
  Factors<T> twiddles;
};

/// Transforms each column of a matrix, so that every lane does the same work.
template <class T>
struct ColumnPasses {
  int64_t rows = 0;
  /// The number of columns, rounded up to whole vectors.
  int64_t width = 0;
  std::vector<Stage<T>> stages;
};

/// A complex transform of `first.rows * second.rows` points in four steps: down the columns, a twist, a
/// transposition, and down the columns again. A `length` with a prime factor above 7 is a convolution with
/// a chirp instead (Bluestein's algorithm), done by two such transforms of a larger size.
template <class T>
struct Tables {
  int64_t length = 0;
  int64_t lanes = 0;
  ColumnPasses<T> first;
  ColumnPasses<T> second;
  Factors<T> twist;
  Factors<T> chirp;
  /// The transform of the chirp's conjugate, divided by its size.
  Factors<T> filter;
  /// -i e^(-πik / length), which relates this transform to that of twice as many reals.
  Factors<T> fold;

  int64_t size() const { return first.rows * second.rows; }
  /// The elements in each of the four arrays that a transform works in, with a vector to spare at each end.
  int64_t array_size() const { return first.width * second.width + 3 * lanes; }
};

/// All but the `filter`, which takes a transform to compute.
template <class T>
Tables<T> make_tables(int64_t length, int64_t lanes);

}  // namespace weir::fourier
