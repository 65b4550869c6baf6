#pragma once

#include <span>

#include "ops/primitive.h"

namespace weir {

struct ExecutionContext {
  /// A bit for each input that keeps its value from call to call.
  uint64_t constant_inputs = 0;
  PackCache* packs = nullptr;
  const Workers* workers = &Workers::caller_only();
};

/// Runs one primitive on tensors, which it may move from. This is how constants fold, and how a plan runs
/// a node whose shapes it could not know. A result may be a view of an input.
Tensors execute(const Primitive& primitive, std::span<Tensor> inputs, const Attributes& attributes,
                const ExecutionContext& context = {});

/// The shape rule's verdict on these inputs. Those whose values it reads are made dense.
std::vector<ValueType> infer_concrete(const Primitive& primitive, std::span<Tensor> inputs,
                                      const Attributes& attributes);

inline bool reads_value_of(const Primitive& primitive, size_t index) {
  return index < 32 && (primitive.value_inputs >> index & 1) != 0;
}

/// Whether the primitive's kernel takes this input as it lies.
bool reads_in_place(const Primitive& primitive, const Attributes& attributes, int index, DType dtype,
                    const Layout& layout);

}  // namespace weir
