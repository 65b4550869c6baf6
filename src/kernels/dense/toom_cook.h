#pragma once

#include <array>

#include "kernels/dense/winograd_transforms.h"

/// The three matrices of a `Filtering`: `y = output((weights g) * (input x))`. They evaluate and interpolate
/// polynomials at zero, at pairs of opposite numbers, and at infinity.
namespace weir::toom_cook {

inline constexpr int kMostPoints = 8;

struct Matrix {
  int rows = 0;
  int columns = 0;
  std::array<std::array<double, kMostPoints>, kMostPoints> at{};
};

/// Numbers on both sides of one keep the entries, and so the rounding errors, small.
constexpr double point(Filtering filtering, int index) {
  constexpr std::array<double, 5> kOfSix = {0, 0.625, -0.625, 1.5, -1.5};
  constexpr std::array<double, 7> kOthers = {0, 1, -1, 0.5, -0.5, 2, -2};
  return filtering.points() == 6 ? kOfSix[index] : kOthers[index];
}

constexpr double power(double base, int exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

/// Row `i` has the coefficients of the polynomial that is zero at every finite point but point `i`.
constexpr Matrix input_matrix(Filtering filtering) {
  const int points = filtering.points();
  Matrix matrix{points, points};
  for (int row = 0; row < points; ++row) {
    std::array<double, kMostPoints>& coefficients = matrix.at[row];
    coefficients[0] = 1;
    for (int root = 0; root < points - 1; ++root) {
      for (int degree = points - 1; degree >= 0 && root != row; --degree) {
        coefficients[degree] =
            (degree > 0 ? coefficients[degree - 1] : 0) - point(filtering, root) * coefficients[degree];
      }
    }
  }
  return matrix;
}

constexpr Matrix weight_matrix(Filtering filtering) {
  const int last = filtering.points() - 1;
  Matrix matrix{filtering.points(), filtering.taps};
  for (int row = 0; row < last; ++row) {
    double divisor = 1;
    for (int other = 0; other < last; ++other) {
      if (other != row) divisor *= point(filtering, row) - point(filtering, other);
    }
    for (int tap = 0; tap < filtering.taps; ++tap)
      matrix.at[row][tap] = power(point(filtering, row), tap) / divisor;
  }
  matrix.at[last][filtering.taps - 1] = 1;
  return matrix;
}

constexpr Matrix output_matrix(Filtering filtering) {
  const int last = filtering.points() - 1;
  Matrix matrix{filtering.outputs, filtering.points()};
  for (int row = 0; row < filtering.outputs; ++row) {
    for (int column = 0; column < last; ++column)
      matrix.at[row][column] = power(point(filtering, column), row);
  }
  matrix.at[filtering.outputs - 1][last] = 1;
  return matrix;
}

}  // namespace weir::toom_cook
