#include "api/formats.h"

#include <array>

#include "base/check.h"
#include "formats/onnx/format.h"
#include "formats/openvino/format.h"
#include "formats/tensorflow/format.h"
#include "weir/inspect.h"

namespace weir {
namespace {

auto all_formats() { return std::array{&onnx_format(), &openvino_format(), &tensorflow_format()}; }

}  // namespace

std::shared_ptr<ModelFile> read_model_file(const std::filesystem::path& path, const LoadOptions& options) {
  for (const Format* format : all_formats()) {
    if (format->recognizes(path)) return format->read(path, options);
  }
  std::error_code error;
  if (!std::filesystem::exists(path, error)) fail(ErrorCode::NotFound, "there is no such file or folder");
  fail("expected a .onnx, .xml, .pb, .pbtxt or .meta file, or a SavedModel folder");
}

std::map<std::string, std::vector<std::string>> supported_ops() {
  std::map<std::string, std::vector<std::string>> names;
  for (const Format* format : all_formats()) names.emplace(format->name, format->ops().names());
  return names;
}

}  // namespace weir
