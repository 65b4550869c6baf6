#include "formats/tensorflow/writer.h"

#include "base/check.h"
#include "base/replace.h"
#include "formats/tensorflow/edits.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/export/rules.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/package.h"
#include "formats/tensorflow/text_format.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"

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

/// Empty if there is no such file.
SharedBytes contents_of(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) ? read_file(path) : SharedBytes();
}

/// Zero if `index` is not that of a checkpoint.
int64_t shard_count(std::string_view index) {
  try {
    return wire::find_integer(read_sorted_table(index)[""], bundle_field::ShardCount);
  } catch (const Error&) {
    return 0;
  }
}

/// Two files cannot be renamed at once, but the names of the data files depend on how many there are. So a
/// copy with a second, empty shard stands in while the only shard of the old checkpoint is replaced.
void replace_checkpoint(const CheckpointFiles& checkpoint, const fs::path& prefix) {
  const fs::path index = fs::path(prefix) += CheckpointFiles::kIndexSuffix;
  if (shard_count(contents_of(index).bytes) != 1) return write_checkpoint(checkpoint, prefix);
  const fs::path full_shard = fs::path(prefix) += ".data-00000-of-00002";
  const fs::path empty_shard = fs::path(prefix) += ".data-00001-of-00002";
  SortedTable entries = read_sorted_table(checkpoint.index);
  // Of a field that is given twice, the last value counts.
  entries[""] += wire::Writer().integer(bundle_field::ShardCount, 2).take();
  replace_file(full_shard, checkpoint.data);
  replace_file(empty_shard, std::string_view());
  replace_file(index, write_sorted_table(entries));
  write_checkpoint(checkpoint, prefix);
  std::error_code ignored;
  fs::remove(full_shard, ignored);
  fs::remove(empty_shard, ignored);
}

/// Nothing ties a MetaGraph to its checkpoint, so only one of the two may change what is there.
void write_meta_graph(const Package& package, const fs::path& path) {
  const fs::path prefix = fs::path(path).replace_extension();
  SharedBytes old_graph = contents_of(path);
  if (!old_graph.bytes.empty() && is_text(old_graph.bytes))
    old_graph = SharedBytes::from(text_to_wire(old_graph.bytes, "MetaGraphDef"));
  const SharedBytes old_index = contents_of(fs::path(prefix) += CheckpointFiles::kIndexSuffix);
  if (package.checkpoint) {
    if (!old_graph.bytes.empty() && old_graph.bytes != package.message &&
        old_index.bytes != package.checkpoint->index) {
      fail(ErrorCode::FailedPrecondition,
           "it holds another graph, which cannot be replaced together with its checkpoint in one step: "
           "save under a new name, or as a SavedModel");
    }
    replace_checkpoint(*package.checkpoint, prefix);
  } else if (!old_index.bytes.empty() && !wire::find_bytes(package.message, meta_field::Saver).empty()) {
    fail(ErrorCode::FailedPrecondition,
         "loading would restore the checkpoint '{}', which is not this model's: save under a new name",
         prefix.string());
  }
  replace_file(path, package.message);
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
  if (container_for(path) == Container::MetaGraph) return write_meta_graph(package, path);
  if (lower_case_extension(path) == ".pbtxt")
    return replace_file(path, wire_to_text(package.message, "GraphDef"));
  replace_file(path, package.message);
}

}  // namespace

bool tensorflow_keeps_edits(const NativeModel& model, const fs::path& path) {
  const auto* original = dynamic_cast<const File*>(&model.original);
  if (original == nullptr) return true;
  // No TensorFlow file can say that a node runs at each step.
  if (model.file.graph->effects().size() != original->graph->effects().size()) return false;
  return container_for(path) == Container::GraphDef || meta_graph_keeps_edits(model.file, *original);
}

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
