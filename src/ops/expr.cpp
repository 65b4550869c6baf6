#include "ops/expr.h"

#include <algorithm>

#include "base/check.h"

namespace weir {

Builder& Expr::builder() const {
  check(builder_ != nullptr, "a required input is missing");
  return *builder_;
}

const ValueType& Expr::type() const {
  check(builder_ != nullptr, "a required input is missing");
  return value_.type();
}

bool Expr::is_all(double number) const {
  const Tensor& value = type().constant;
  if (!is_numeric(value.dtype()) || is_complex(value.dtype())) return false;
  if (value.size() > 1 && value.view({}, {}).to_doubles()[0] != number) return false;
  return std::ranges::all_of(value.to_doubles(), [&](double element) { return element == number; });
}

DType Expr::dtype() const {
  if (type().dtype == DType::Unknown) throw NotYetKnown(type().sources);
  return type().dtype;
}

const Dims& Expr::dims() const {
  if (!shape().has_rank()) throw NotYetKnown(type().sources);
  return shape().dims();
}

int Expr::axis(int64_t axis) const { return normalize_axis(axis, rank()); }

int64_t Expr::dim(int64_t axis) const {
  const int64_t size = dims()[this->axis(axis)];
  if (size == kUnknownDim) throw NotYetKnown(type().sources);
  return size;
}

const Dims& Expr::static_dims() const {
  if (!shape().is_static()) throw NotYetKnown(type().sources);
  return shape().dims();
}

const Tensor& Expr::constant() const {
  if (!is_constant()) throw NotYetKnown(type().sources);
  return type().constant;
}

int64_t Expr::to_int() const {
  check(constant().size() == 1, "expected one integer, but got {}", constant());
  return constant().to_ints()[0];
}

double Expr::to_double() const {
  check(constant().size() == 1, "expected one number, but got {}", constant());
  return constant().to_doubles()[0];
}

Expr Expr::input(int index) const {
  const Value input = node().input(index);
  return input ? Expr(*builder_, input) : Expr();
}

std::vector<Expr> Expr::inputs() const {
  std::vector<Expr> all;
  all.reserve(node().inputs().size());
  for (const Value input : node().inputs()) all.emplace_back(*builder_, input);
  return all;
}

Exprs Exprs::sub(size_t first, size_t last) const {
  check(first <= last && last <= size(), "expected at least {} values, but got {}", std::max(first, last),
        size());
  return std::vector<Expr>(data() + first, data() + last);
}

}  // namespace weir
