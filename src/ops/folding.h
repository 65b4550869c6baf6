#pragma once

#include <map>
#include <optional>

#include "ops/primitive.h"

namespace weir {

/// Works out at build time what can be: whole results, or some entries of a short integer vector.
class Folder {
 public:
  /// The results, if the inputs are constants and the results would not take much more room.
  std::optional<Tensors> fold(const Primitive& primitive, const Application& application);

 private:
  struct Folded {
    const Primitive* primitive;
    Attributes attributes;
    Tensors inputs;
    Tensors results;
  };

  /// By the first input's address. Tracing a loop body several times then transposes its weights once.
  std::multimap<const void*, Folded> large_folds_;
};

/// Fills in `partial` of the first result where its inputs are partly known.
void propagate_partial(const Primitive& primitive, const Application& application);

/// The vector that `type.partial` describes, if every entry is known. Otherwise null.
Tensor complete_partial(const ValueType& type);

/// Whether two constants are known to be equal without reading much of them.
bool same_constant(const Tensor& a, const Tensor& b);

}  // namespace weir
