#pragma once

#include <string>

#include "api/interface.h"

namespace weir {

/// What a step runs, in Graphviz's language, with calls opened up and constants left out. The largest name
/// scopes that fit unfold until there are about `max_boxes` boxes. Edges that carry state are dashed.
std::string draw(const Interface& interface, int max_boxes);

}  // namespace weir
