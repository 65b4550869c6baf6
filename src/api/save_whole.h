#pragma once

#include "formats/model_file.h"
#include "weir/convert.h"

namespace weir {

/// Saves a file without loss, with ops that Weir lacks too. Does nothing, and returns false, unless `path` is
/// of the format of all its ops and the options leave it as it is. An `EditedFile` is of no further use.
bool save_whole(const ModelFile& file, const std::filesystem::path& path, const LoadOptions& load_options,
                const SaveOptions& options);

}  // namespace weir
