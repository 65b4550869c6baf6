#pragma once

#include "ops/builder.h"

namespace weir {

/// Builds one node of a core graph again, on other inputs. The bodies of branches and loops are built again
/// too, so they gain from whatever is now known.
Exprs replay_node(Builder& builder, const Node& node, const Exprs& inputs);

}  // namespace weir
