#include "formats/tensorflow/writer.h"

#include "base/check.h"
#include "base/replace.h"
#include "formats/tensorflow/export/rules.h"
#include "formats/tensorflow/package.h"
#include "formats/tensorflow/text_format.h"

namespace weir {

namespace {

namespace fs = std::filesystem;
using namespace tensorflow;

Container container_for(const fs::path& path) {
  const std::string extension = lower_case_extension(path);
  if (extension == ".pb" || extension == ".pbtxt") return Container::GraphDef;
  return extension == ".meta" ? Container::MetaGraph : Container::SavedModel;
}

void adopt_constant(Node& node) {
  node.op = "Const";
  node.attributes.set("dtype", node.attributes.get<Tensor>("value").dtype());
}

void write_checkpoint(const CheckpointFiles& checkpoint, const fs::path& prefix) {
  replace_file(fs::path(prefix) += CheckpointFiles::kDataSuffix, checkpoint.data);
  replace_file(fs::path(prefix) += CheckpointFiles::kIndexSuffix, checkpoint.index);
}

/// Returns `file`.
fs::path with_folders_made(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail(ErrorCode::FailedPrecondition, "cannot write '{}': {}", file.string(), error.message());
  return file;
}

void write_folder(const Package& package, const fs::path& path) {
  std::error_code ignored;
  const bool is_free =
      !fs::exists(path, ignored) || (fs::is_directory(path, ignored) && fs::is_empty(path, ignored));
  if (!is_free && !fs::exists(path / "saved_model.pb", ignored) &&
      !fs::exists(path / "saved_model.pbtxt", ignored)) {
    fail(ErrorCode::FailedPrecondition,
         "it exists and is not a SavedModel, so it will not be replaced by one");
  }
  replace_folder(path, [&](const fs::path& draft) {
    for (const auto& [name, contents] : package.files)
      replace_file(with_folders_made(draft / name), contents.bytes);
    if (package.checkpoint)
      write_checkpoint(*package.checkpoint, with_folders_made(draft / "variables/variables"));
    replace_file(draft / "saved_model.pb", package.message);
  });
}

void write_package(const Package& package, const fs::path& path) {
  if (container_for(path) == Container::SavedModel) return write_folder(package, path);
  if (lower_case_extension(path) == ".pbtxt")
    return replace_file(path, wire_to_text(package.message, "GraphDef"));
  if (package.checkpoint) write_checkpoint(*package.checkpoint, fs::path(path).replace_extension());
  replace_file(path, package.message);
}

}  // namespace

const FormatWriter& tensorflow_writer() {
  static constexpr FormatWriter kWriter{
      .claims = [](const fs::path& path) { return !path.empty(); },
      .is_native = [](const ModelFile& original,
                      const fs::path& path) { return fits(original, container_for(path)); },
      .write_native =
          [](const NativeModel& model, const fs::path& path) {
            write_package(package_native(model, container_for(path)), path);
          },
      .target = export_target,
      .has_variables = [](const fs::path& path) { return container_for(path) != Container::GraphDef; },
      .write_exported =
          [](const ExportedModel& model, const fs::path& path) {
            write_package(package_exported(model, container_for(path)), path);
          },
      .adopt_constant = adopt_constant};
  return kWriter;
}

}  // namespace weir
