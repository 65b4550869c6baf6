#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "ops/builder.h"
#include "ops/primitive.h"

/// Help for primitives that allocate their own results, and check their inputs as they do.
namespace weir {

/// What the maker of a node knows of one of its results.
struct Declared {
  DType dtype = DType::Unknown;
  Shape shape;

  static Declared vector(DType dtype) { return {dtype, Shape::of_rank(1)}; }
  friend bool operator==(const Declared&, const Declared&) = default;
};

void infer_declared(Inference& inference);

/// A primitive with no shape rule of its own, to be added by `apply_declared`.
constexpr Primitive evaluated(std::string_view name,
                              Tensors (*evaluate)(std::span<Tensor>, const Attributes&)) {
  return {.name = name, .infer = infer_declared, .evaluate = evaluate};
}

Exprs apply_declared(const Primitive& primitive, const Exprs& inputs, std::vector<Declared> results,
                     const Attributes& attributes = {});

/// The size of `axis`, or `kUnknownDim` where the shape does not tell.
int64_t known_dim(Expr x, int axis);
/// The value of an integer constant with one element, else `kUnknownDim`.
int64_t known_size(Expr size);

/// A dense tensor of `shape`, by NumPy's rule.
Tensor broadcast_tensor(const Tensor& x, const Dims& shape);
/// Gives all the tensors one shape.
void broadcast_together(std::span<Tensor> tensors);

/// The only element of `x`, which `what` names in an error.
template <class T>
T only_element(const Tensor& x, std::string_view what) {
  check(x.size() == 1, "{} must have one element, but is {}", what, x);
  return x.values<const T>()[0];
}

inline std::span<const std::string_view> strings_of(const Tensor& x) {
  return x.values<const std::string_view>();
}

/// Collects the elements of a string tensor, with no allocation for each.
class StringCollector {
 public:
  /// Lengthens the string that is being made.
  void append(std::string_view piece);
  void end_string();
  void add(std::string_view whole) {
    append(whole);
    end_string();
  }
  void add_joined(std::span<const std::string_view> pieces, std::string_view separator);
  int64_t count() const { return std::ssize(ends_); }

  Tensor finish(const Dims& shape) const;
  Tensor finish_vector() const { return finish({count()}); }

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
};

}  // namespace weir
