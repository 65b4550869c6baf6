#pragma once

#include "formats/model_file.h"
#include "formats/tensorflow/file.h"

namespace weir::tensorflow {

/// Whether every loader would see the edits in `edited`, if only its nodes replaced those of the original's
/// MetaGraph. The saver, the lists of inputs and outputs, and the object graph know nothing of them.
bool meta_graph_keeps_edits(const ModelFile& edited, const File& original);

}  // namespace weir::tensorflow
