#pragma once

#include <string>
#include <vector>

#include "ops/builder.h"

namespace weir {

/// Traces a function of f32 tensors and rewrites it. Expects that on random inputs it gives what the plain
/// graph gives, and returns the names of the primitives that compute in it, in order.
std::vector<std::string> rewritten(const std::vector<Dims>& shapes,
                                   const std::function<Exprs(const Exprs&)>& function,
                                   double tolerance = 2e-6);

/// Seeded, between -3 and 3.
Tensor random_tensor(const Dims& shape, int seed);

}  // namespace weir
