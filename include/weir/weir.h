#pragma once

#include "weir/convert.h"
#include "weir/custom_op.h"
#include "weir/error.h"
#include "weir/gradients.h"
#include "weir/graph.h"
#include "weir/inspect.h"
#include "weir/layers.h"
#include "weir/model.h"
#include "weir/ops.h"
#include "weir/tensor.h"
#include "weir/train.h"

namespace weir {

// The engine has classes of these names for its own use, so the public ones are declared apart.
using namespace graphs;

}  // namespace weir
