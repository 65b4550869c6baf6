#pragma once

#include <filesystem>
#include <memory>

#include "formats/model_file.h"

namespace weir {

/// Reads a file of any format. Errors do not name `path`.
std::shared_ptr<ModelFile> read_model_file(const std::filesystem::path& path, const LoadOptions& options);

}  // namespace weir
