#pragma once

#include "graph/graph.h"

namespace weir {

/// Gives the attribute "half_weights" to each product and recurrent layer of a core graph whose constant
/// weights are large and within the range of an f16. Its kernel then keeps them in that type.
/// Unlike a rewrite, this changes results: each weight moves by up to 1 part in 2,048.
void store_weights_as_halves(Graph& graph);

}  // namespace weir
