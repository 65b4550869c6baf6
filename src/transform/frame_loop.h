#pragma once

#include "ops/builder.h"

namespace weir {

/// The same results as the `prim::kWhile` with this body and these inputs, computed by a `prim::kScan`.
/// Throws, with the reason, unless the loop takes one frame of some sequences at each trip, from the first to
/// the last. Frames may be read by a gather or a slice, and collected in a list, by a scatter or by a concat.
Exprs as_frame_loop(const Subgraph& body, const Exprs& inputs);

}  // namespace weir
