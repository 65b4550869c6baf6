#pragma once

#include "ops/builder.h"

namespace weir {

/// A model may touch files outside its folder only at a path that its caller gives it. While this lives, it
/// tells the lowerings on this thread which values those are.
class SuppliedPaths {
 public:
  SuppliedPaths(const Builder& builder, const Exprs& inputs);
  SuppliedPaths(const SuppliedPaths&) = delete;
  SuppliedPaths& operator=(const SuppliedPaths&) = delete;
  ~SuppliedPaths();

  /// The caller's inputs that are strings.
  static Exprs of(const Builder& builder);

 private:
  const Builder& builder_;
  Exprs strings_;
  const SuppliedPaths* outer_;
};

}  // namespace weir
