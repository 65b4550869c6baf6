#pragma once

#include "kernels/elementwise/row.h"

namespace weir {

// These make a `RowFunction` of a lambda without captures, whose result gives the type of the output.

template <class T, class Function>
RowFunction unary_row(Function /*function*/) {
  return [](const RowParameters& parameters, void* out, const void* a, const void* /*b*/, const void* /*c*/,
            int64_t count) {
    auto* results = static_cast<decltype(Function{}(T{}))*>(out);
    const int64_t step = parameters.steps[0];
    for (int64_t i = 0; i < count; ++i) results[i] = Function{}(static_cast<const T*>(a)[i * step]);
    return true;
  };
}

/// With `kDivides`, refuses a second operand of zero.
template <class T, bool kDivides = false, class Function>
RowFunction binary_row(Function /*function*/) {
  return [](const RowParameters& parameters, void* out, const void* a, const void* b, const void* /*c*/,
            int64_t count) {
    auto* results = static_cast<decltype(Function{}(T{}, T{}))*>(out);
    const auto steps = parameters.steps;
    for (int64_t i = 0; i < count; ++i) {
      const T right = static_cast<const T*>(b)[i * steps[1]];
      if constexpr (kDivides) {
        if (right == 0) return false;
      }
      results[i] = Function{}(static_cast<const T*>(a)[i * steps[0]], right);
    }
    return true;
  };
}

template <class First, class T, class Function>
RowFunction ternary_row(Function /*function*/) {
  return [](const RowParameters& parameters, void* out, const void* a, const void* b, const void* c,
            int64_t count) {
    const auto steps = parameters.steps;
    for (int64_t i = 0; i < count; ++i) {
      static_cast<T*>(out)[i] =
          Function{}(static_cast<const First*>(a)[i * steps[0]], static_cast<const T*>(b)[i * steps[1]],
                     static_cast<const T*>(c)[i * steps[2]]);
    }
    return true;
  };
}

/// The ops that every ordered type has.
template <class T>
RowFunction ordering_row(ElementOp op) {
  switch (op) {
    case ElementOp::Maximum:
      // NOLINTNEXTLINE(misc-redundant-expression): true of a NaN, and it compiles for strings too.
      return binary_row<T>([](T a, T b) { return a < b || b != b ? b : a; });
    case ElementOp::Minimum:
      // NOLINTNEXTLINE(misc-redundant-expression): true of a NaN, and it compiles for strings too.
      return binary_row<T>([](T a, T b) { return a > b || b != b ? b : a; });
    case ElementOp::Equal:
      return binary_row<T>([](T a, T b) { return a == b; });
    case ElementOp::NotEqual:
      return binary_row<T>([](T a, T b) { return a != b; });
    case ElementOp::Less:
      return binary_row<T>([](T a, T b) { return a < b; });
    case ElementOp::LessEqual:
      return binary_row<T>([](T a, T b) { return a <= b; });
    default:
      return nullptr;
  }
}

}  // namespace weir
