#pragma once

#include <vector>

#include "weir/model.h"

namespace weir {

/// The inputs that look as if they were meant to be fed an output of the step before, going by names, types
/// and shapes alone.
std::vector<StatePair> likely_state(const std::vector<Port>& inputs, const std::vector<Port>& outputs);

}  // namespace weir
