#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weir/export.h"
#include "weir/model.h"

// The format follows the path: .onnx, .xml (OpenVINO IR, with a .bin beside it), .pb, .pbtxt, or else a
// SavedModel folder. A save that fails or is killed leaves what was there. What the format cannot express is
// refused by name.
//
// Each function returns the state pairs of the new file, if converting made or kept any. They start at zero.
namespace weir {

struct SaveOptions {
  /// Narrows the shapes of inputs and of state, by name.
  std::map<std::string, Shape, std::less<>> shapes;
  /// Inputs that become constants.
  TensorMap constants;
};

/// Into its own format, and with no options but `tags`, a file is saved whole and without loss. Otherwise the
/// result is the step that `load` would run.
WEIR_API std::vector<StatePair> convert(const std::filesystem::path& from, const std::filesystem::path& to,
                                        const LoadOptions& load_options = {},
                                        const SaveOptions& options = {});

/// With the model's own weights, which training may have changed.
WEIR_API std::vector<StatePair> save(const Model& model, const std::filesystem::path& path,
                                     const SaveOptions& options = {});
/// The saved model starts in the stream's present state.
WEIR_API std::vector<StatePair> save(const Stream& stream, const std::filesystem::path& path,
                                     const SaveOptions& options = {});

}  // namespace weir
