#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "kernels/elementwise/row.h"

namespace weir {

/// The result of the function that Weir chooses for an op on dense operands.
template <class Out, class In>
std::vector<Out> run_row(ElementOp op, const std::vector<In>& a, const std::vector<In>& b = {},
                         const Activation& activation = {}) {
  std::vector<Out> out(a.size());
  find_row(op, kDTypeOf<In>, kDTypeOf<Out>, activation.kind)({.activation = activation}, out.data(), a.data(),
                                                             b.data(), nullptr, std::ssize(a));
  return out;
}

template <class T = float>
std::vector<T> uniform_numbers(int64_t count, std::mt19937& random) {
  std::vector<T> numbers(count);
  for (T& number : numbers) number = std::uniform_real_distribution<T>(-2, 2)(random);
  return numbers;
}

}  // namespace weir
