#pragma once

#include <filesystem>
#include <string_view>

namespace weir::cli {

/// Has Graphviz's `dot` lay out a picture. The file is replaced all at once.
void write_svg(std::string_view dot, const std::filesystem::path& path);

}  // namespace weir::cli
