#include "weir/shape.h"

#include <algorithm>

#include "base/check.h"

namespace weir {

void Dims::refuse_rank() {
  fail(ErrorCode::ResourceExhausted, "a tensor may have at most {} axes", kMaxRank);
}

Dims Dims::filled(int count, int64_t value) {
  Dims dims;
  for (int axis = 0; axis < count; ++axis) dims.push_back(value);
  return dims;
}

Dims Dims::iota(int count) {
  Dims dims;
  for (int axis = 0; axis < count; ++axis) dims.push_back(axis);
  return dims;
}

void Dims::insert(int axis, int64_t value) {
  push_back(value);
  std::rotate(begin() + axis, end() - 1, end());
}

void Dims::erase(int axis) {
  std::rotate(begin() + axis, begin() + axis + 1, end());
  pop_back();
}

void Dims::append(const Dims& more) {
  for (const int64_t value : more) push_back(value);
}

Dims Dims::sub(int first, int last) const {
  check(first >= 0 && first <= last && last <= size_, "{} has no axes {} to {}", *this, first, last);
  return Dims(std::span(begin() + first, begin() + last));
}

Dims Dims::pick(const Dims& axes) const {
  Dims picked;
  for (const int64_t axis : axes) picked.push_back(values_[normalize_axis(axis, size_)]);
  return picked;
}

bool Dims::contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }

int64_t Dims::product() const {
  // Zeros are skipped so that strides, which ignore them, cannot overflow either.
  int64_t count = 1;
  bool is_empty = false;
  bool is_unknown = false;
  for (const int64_t dim : *this) {
    is_empty |= dim == 0;
    is_unknown |= dim < 0;
    if (dim > 0) count = checked_multiply(count, dim);
  }
  if (is_empty) return 0;
  return is_unknown ? kUnknownDim : count;
}

bool Shape::is_compatible_with(const Shape& other) const {
  if (!has_rank_ || !other.has_rank_) return true;
  return std::ranges::equal(dims_, other.dims_, [](int64_t a, int64_t b) {
    return a == b || a == kUnknownDim || b == kUnknownDim;
  });
}

Shape Shape::refined_by(const Shape& other) const {
  check(is_compatible_with(other), "shapes {} and {} do not match", *this, other);
  if (!has_rank_) return other;
  Dims dims = dims_;
  for (int axis = 0; axis < other.rank(); ++axis) dims[axis] = std::max(dims[axis], other[axis]);
  return dims;
}

Shape Shape::widened_by(const Shape& other) const {
  if (!has_rank_ || !other.has_rank_ || rank() != other.rank()) return {};
  Dims dims = dims_;
  for (int axis = 0; axis < rank(); ++axis) {
    if (dims[axis] != other[axis]) dims[axis] = kUnknownDim;
  }
  return dims;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const int64_t dim : dims) text += (text.empty() ? "" : ",") + std::to_string(dim);
  return "[" + text + "]";
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::string text;
  for (const int64_t dim : shape.dims()) {
    text += (text.empty() ? "" : ",") + (dim == kUnknownDim ? "?" : std::to_string(dim));
  }
  return "[" + text + "]";
}

}  // namespace weir
