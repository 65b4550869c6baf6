#pragma once

#include "formats/writer.h"

namespace weir {

/// Writes .pb, .pbtxt and .meta files, and claims any other path as a SavedModel's folder.
const FormatWriter& tensorflow_writer();

}  // namespace weir
