#include "transform/supplied_paths.h"

#include <utility>

namespace weir {
namespace {

thread_local const SuppliedPaths* innermost = nullptr;

}  // namespace

SuppliedPaths::SuppliedPaths(const Builder& builder, const Exprs& inputs)
    : builder_(builder), outer_(std::exchange(innermost, this)) {
  for (const Expr& input : inputs) {
    if (input && input.type().dtype == DType::String) strings_.push_back(input);
  }
}

SuppliedPaths::~SuppliedPaths() { innermost = outer_; }

Exprs SuppliedPaths::of(const Builder& builder) {
  return innermost != nullptr && &innermost->builder_ == &builder ? innermost->strings_ : Exprs{};
}

}  // namespace weir
