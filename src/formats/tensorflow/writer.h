#pragma once

#include "formats/writer.h"

namespace weir {

/// Writes .pb, .pbtxt and .meta files, and claims any other path as a SavedModel's folder.
const FormatWriter& tensorflow_writer();

/// False if `model` was read from TensorFlow, and has an edit that `write_native` would lose at `path`.
bool tensorflow_keeps_edits(const NativeModel& model, const std::filesystem::path& path);

}  // namespace weir
