#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "formats/tensorflow/checkpoint_writer.h"
#include "formats/writer.h"

namespace weir::tensorflow {

/// The kinds of file that hold a graph.
enum class Container : uint8_t { GraphDef, MetaGraph, SavedModel };

/// All that one save writes.
struct Package {
  /// Of the container's type.
  std::string message;
  std::optional<CheckpointFiles> checkpoint;
  /// The other files of a SavedModel, by their paths in its folder.
  std::map<std::filesystem::path, SharedBytes> files;
};

/// In the container that the model was read from.
Package package_native(const NativeModel& model);
Package package_exported(const ExportedModel& model, Container container);

}  // namespace weir::tensorflow
