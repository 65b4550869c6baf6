#pragma once

#include <string>

#include "api/interface.h"

namespace weir {

/// What a step runs, in Graphviz's language, with calls opened up and constants left out. Name scopes unfold
/// level by level while there are at most `max_boxes` boxes of ops. Edges that carry state are dashed.
std::string draw(const Interface& interface, int max_boxes);

}  // namespace weir
