#pragma once

#include "transform/lowering.h"

/// The lowerings of the ops that read and write checkpoints. Each is an ordered effect.
namespace weir::tensorflow {

Exprs save_tensors(OpContext& op);
Exprs restore_tensors(OpContext& op);
Exprs merge_checkpoints(OpContext& op);
Exprs sharded_filename(OpContext& op);

}  // namespace weir::tensorflow
