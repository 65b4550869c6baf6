#include "api/formats.h"

#include <array>

#include "base/check.h"
#include "base/file.h"
#include "formats/onnx/format.h"
#include "formats/openvino/format.h"
#include "formats/tensorflow/format.h"
#include "weir/inspect.h"

namespace weir {
namespace {

auto all_formats() { return std::array{&onnx_format(), &openvino_format(), &tensorflow_format()}; }

/// Says what to do with a model of a kind that Weir does not read.
void refuse_foreign_model(const std::string& extension) {
  if (extension == ".h5" || extension == ".hdf5" || extension == ".keras") {
    fail(ErrorCode::Unimplemented,
         "this is a Keras file, which holds no graph: load it in Keras and write a SavedModel with "
         "model.export(folder)");
  }
  if (extension == ".tflite") {
    fail(ErrorCode::Unimplemented,
         "this is a TensorFlow Lite file: use the SavedModel that it was made from, or convert it to ONNX");
  }
  if (extension == ".pt" || extension == ".pth" || extension == ".jit") {
    fail(ErrorCode::Unimplemented, "this is a PyTorch file: convert the model with torch.onnx.export");
  }
}

}  // namespace

std::shared_ptr<ModelFile> read_model_file(const std::filesystem::path& path, const LoadOptions& options) {
  for (const Format* format : all_formats()) {
    if (!format->recognizes(path)) continue;
    std::shared_ptr<ModelFile> file = format->read(path, options);
    file->name = (path.has_filename() ? path : path.parent_path()).filename();
    return file;
  }
  std::error_code error;
  if (!std::filesystem::exists(path, error)) fail(ErrorCode::NotFound, "there is no such file or folder");
  refuse_foreign_model(lower_case_extension(path));
  fail("expected a .onnx, .xml, .pb, .pbtxt or .meta file, or a SavedModel folder");
}

std::map<std::string, std::vector<std::string>> supported_ops() {
  std::map<std::string, std::vector<std::string>> names;
  for (const Format* format : all_formats()) names.emplace(format->name, format->ops().names());
  // Ops that a reader makes for its own use start with an underscore.
  for (auto& [format, ops] : names)
    std::erase_if(ops, [](const std::string& op) { return op.starts_with('_'); });
  return names;
}

}  // namespace weir
