#pragma once

#include "formats/model_file.h"

namespace weir {

/// GraphDef, MetaGraph and SavedModel, binary or text.
const Format& tensorflow_format();

}  // namespace weir
