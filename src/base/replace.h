#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "base/function_ref.h"

// Both functions write beside `path`, flush to the disk, and then rename. However they end, even if the
// process is killed, `path` holds either all that it held before or all that is new. A link is followed.
namespace weir {

/// The file's contents are the `pieces`, joined.
void replace_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);
inline void replace_file(const std::filesystem::path& path, std::string_view contents) {
  replace_file(path, std::span(&contents, 1));
}

/// `fill` writes into an empty folder, with `replace_file`. All that `path` held is deleted, so the caller
/// first makes sure that it is what the user means to replace.
void replace_folder(const std::filesystem::path& path, FunctionRef<void(const std::filesystem::path&)> fill);

}  // namespace weir
