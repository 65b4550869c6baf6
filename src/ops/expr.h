#pragma once

#include <cstdint>
#include <exception>
#include <vector>

#include "graph/graph.h"

namespace weir {

class Builder;

/// Thrown by code that builds core ops when it needs a type, rank, dimension or value that only a step will
/// tell. The file's node is then lowered during the step, once for each shape or value that it meets.
struct NotYetKnown : std::exception {
  explicit NotYetKnown(uint64_t sources) : sources(sources) {}
  const char* what() const noexcept override { return "a shape or value is not known until a step runs"; }

  /// `ValueType::sources` of what was asked about.
  uint64_t sources;
};

/// A value of a core graph that is being built. The vocabulary in `ops/*.h` makes new ones from it.
///
/// With fixed input shapes nearly everything is known, so it is always correct to ask. But where a shape
/// keeps changing, asking for a dimension costs a compilation for each size: common ops use `dims()` and
/// the vocabulary's `shape_of` instead.
class Expr {
 public:
  Expr() = default;
  Expr(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  /// False for an optional input that is left out. Asking such a value for anything else is an error.
  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const;
  Value value() const { return value_; }
  const ValueType& type() const;

  // What is known. These never throw `NotYetKnown`.
  const Shape& shape() const { return type().shape; }
  bool is_constant() const { return static_cast<bool>(type().constant); }
  /// Whether this is a real constant all of whose elements equal `number`.
  bool is_all(double number) const;

  // These throw `NotYetKnown` rather than give a partial answer.
  DType dtype() const;
  /// The dimensions, some perhaps `kUnknownDim`.
  const Dims& dims() const;
  int rank() const { return dims().size(); }
  /// Counts a negative axis from the end, and refuses one that is out of range.
  int axis(int64_t axis) const;
  int64_t dim(int64_t axis) const;
  const Dims& static_dims() const;
  const Tensor& constant() const;
  std::vector<int64_t> ints() const { return constant().to_ints(); }
  /// The value of a constant with one element.
  int64_t to_int() const;
  double to_double() const;

  // How the value is made, for simplifications and rewrites.
  const Node& node() const { return *value_.node; }
  bool is(const Primitive& primitive) const { return node().primitive == &primitive; }
  Expr input(int index) const;
  std::vector<Expr> inputs() const;
  const Attributes& attributes() const { return node().attributes; }
  /// Counts graph outputs too. Exact during rewrites; meaningless while a graph is still being built.
  bool has_one_use() const { return value_.uses().size() == 1; }

  friend bool operator==(const Expr& a, const Expr& b) { return a.value_ == b.value_; }

 private:
  Builder* builder_ = nullptr;
  Value value_;
};

/// A list of values. One value converts to it, so a lowering may return either.
class Exprs : public std::vector<Expr> {
 public:
  using std::vector<Expr>::vector;
  // NOLINTBEGIN(google-explicit-constructor)
  Exprs(Expr only) : std::vector<Expr>(1, only) {}
  Exprs(std::vector<Expr> values) : std::vector<Expr>(std::move(values)) {}
  // NOLINTEND(google-explicit-constructor)

  /// The values from `first` up to `last`, or to the end. Throws if there are too few.
  Exprs sub(size_t first, size_t last) const;
  Exprs sub(size_t first) const { return sub(first, size()); }
  void append(const Exprs& more) { insert(end(), more.begin(), more.end()); }
};

}  // namespace weir
