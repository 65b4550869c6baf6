#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/tensorflow/file.h"

namespace weir::tensorflow {

/// The MetaGraphDef of a SavedModel that has exactly `tags`. With none: the only one, or the one that serves.
SharedBytes choose_meta_graph(const SharedBytes& saved_model, const std::vector<std::string>& tags);

/// With its signatures, and initializers that restore its variables and run its main op. `checkpoint` is a
/// prefix relative to `folder`. Unless `needs_checkpoint`, it may be missing, and then variables have no
/// values.
std::shared_ptr<File> read_meta_graph(const SharedBytes& message, const std::filesystem::path& folder,
                                      const std::string& checkpoint, bool needs_checkpoint);

}  // namespace weir::tensorflow
