#include "formats/tensorflow/format.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/file.h"
#include "formats/tensorflow/meta_graph.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/text_format.h"
#include "formats/wire.h"
#include "kernels/checksum.h"

namespace weir {

namespace {

namespace fs = std::filesystem;
using namespace tensorflow;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// Empty if the folder has none.
fs::path saved_model_in(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (is_file(folder / name)) return folder / name;
  }
  return {};
}

/// In the subfolder with the highest number, as TensorFlow Serving chooses.
fs::path latest_version_in(const fs::path& folder) {
  fs::path latest;
  std::pair<size_t, std::string> highest;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    name.erase(0, name.find_first_not_of('0'));
    const std::pair version(name.size(), name);
    if (fs::path found = saved_model_in(entry->path()); !found.empty() && version >= highest) {
      latest = std::move(found);
      highest = version;
    }
  }
  return latest;
}

/// The MetaGraph of the checkpoint that a training folder's file "checkpoint" names as the latest.
fs::path latest_checkpoint_in(const fs::path& folder) {
  if (!is_file(folder / "checkpoint")) return {};
  const std::string state = text_to_wire(read_file(folder / "checkpoint").bytes, "CheckpointState");
  // The path is often absolute, and of another machine.
  const std::string_view prefix = wire::find_bytes(state, 1);
  return folder / format("{}.meta", prefix.substr(prefix.find_last_of("/\\") + 1));
}

/// The file that holds the graph, given itself, its folder or its checkpoint's prefix. Empty if there is
/// none.
fs::path locate(const fs::path& path) {
  constexpr auto kExtensions =
      std::to_array<std::string_view>({".pb", ".pbtxt", ".prototxt", ".graphdef", ".meta"});
  if (fs::path found = saved_model_in(path); !found.empty()) return found;
  if (fs::path found = latest_version_in(path); !found.empty()) return found;
  if (fs::path found = latest_checkpoint_in(path); !found.empty()) return found;
  if (std::ranges::count(kExtensions, lower_case_extension(path)) != 0) return path;
  const fs::path meta = path.string() + ".meta";
  return is_file(meta) ? meta : fs::path();
}

/// Frozen graphs are often named like SavedModels, so the first field decides where it can.
std::string_view message_type(const fs::path& path, std::string_view bytes) {
  if (is_text(bytes)) return text_message_type(bytes);
  if (lower_case_extension(path) == ".meta") return "MetaGraphDef";
  constexpr char kSchemaVersionTag = 0x08;
  constexpr char kMetaGraphsTag = 0x12;
  const bool is_saved_model = bytes.starts_with(kSchemaVersionTag) ||
                              (bytes.starts_with(kMetaGraphsTag) && path.stem() == "saved_model");
  return is_saved_model ? "SavedModel" : "GraphDef";
}

std::shared_ptr<ModelFile> read(const fs::path& given, const LoadOptions& options) {
  const fs::path path = locate(given);
  if (path.empty())
    fail(ErrorCode::NotFound, "expected a SavedModel's folder, or a .pb, .pbtxt or .meta file");
  SharedBytes message = read_file(path);
  const uint32_t checksum = crc32c(message.bytes);
  const std::string_view type = message_type(path, message.bytes);
  if (is_text(message.bytes)) message = SharedBytes::from(text_to_wire(message.bytes, type));

  std::shared_ptr<File> file;
  if (type == "SavedModel") {
    file = read_meta_graph(choose_meta_graph(message, options.tags), path.parent_path(),
                           "variables/variables", true);
    file->origin.saved_model = message;
  } else if (type == "MetaGraphDef") {
    file = read_meta_graph(message, path.parent_path(), path.stem(), false);
  } else {
    file = std::make_shared<File>(message, path.parent_path());
    file->signatures.push_back(file->whole_graph_signature());
  }
  file->checksum = checksum;
  file->format = format("TensorFlow {}", type);
  return file;
}

}  // namespace

const Format& tensorflow_format() {
  static constexpr Format kFormat{"TensorFlow", [](const fs::path& path) { return !locate(path).empty(); },
                                  read, op_table};
  return kFormat;
}

}  // namespace weir
