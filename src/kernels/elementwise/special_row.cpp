// Special functions, from Eigen.

#include <unsupported/Eigen/SpecialFunctions>

#include "kernels/elementwise/scalar_row.h"

namespace weir {
namespace {

namespace special = Eigen::numext;

template <class T>
RowFunction special_row(ElementOp op) {
  using Op = ElementOp;
  // clang-format off
  switch (op) {
    case Op::Lgamma: return unary_row<T>([](T x) { return special::lgamma(x); });
    case Op::Digamma: return unary_row<T>([](T x) { return special::digamma(x); });
    case Op::Ndtri: return unary_row<T>([](T x) { return special::ndtri(x); });
    case Op::Igamma: return binary_row<T>([](T a, T b) { return special::igamma(a, b); });
    case Op::Igammac: return binary_row<T>([](T a, T b) { return special::igammac(a, b); });
    case Op::Zeta: return binary_row<T>([](T a, T b) { return special::zeta(a, b); });
    case Op::Polygamma: return binary_row<T>([](T a, T b) { return special::polygamma(a, b); });
    case Op::Betainc: return ternary_row<T, T>([](T a, T b, T x) { return special::betainc(a, b, x); });
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

RowFunction special_row(ElementOp op, DType operands) {
  if (operands == DType::Float32) return special_row<float>(op);
  return operands == DType::Float64 ? special_row<double>(op) : nullptr;
}

}  // namespace weir
