#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "weir/convert.h"

namespace weir::python {

/// Input → output.
nanobind::dict named_pairs(const std::vector<StatePair>& pairs);

}  // namespace weir::python
