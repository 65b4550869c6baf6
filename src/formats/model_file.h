#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "transform/lowering.h"
#include "weir/model.h"

namespace weir {

/// A value of the file's graph as a user names it.
struct Endpoint {
  Port port;
  Value value;
  /// The file's names for the dimensions, where it has any. Equal names mean equal sizes.
  std::vector<std::string> dim_names;
  /// The least and greatest size of each dimension, where the file bounds any.
  std::vector<std::pair<int64_t, int64_t>> dim_bounds;
  /// Other names by which an input may be fed.
  std::vector<std::string> aliases;
};

struct Signature {
  /// Empty where the format has no named signatures.
  std::string name;
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> outputs;
};

/// Something that runs once at load, such as a checkpoint's restore op. Every variable may be written.
struct Initializer {
  std::vector<Node*> targets;
  /// Supplied as constants, so most initializers fold away and never reach a plan.
  std::vector<std::pair<Value, Tensor>> feeds;
};

/// A model as read from a file, in its format's own ops. Each format's reader derives from it.
class ModelFile : public Dialect {
 public:
  /// For people: "TensorFlow SavedModel".
  std::string format;
  /// The last part of the path that it was read from.
  std::string name;
  /// The CRC-32C of the file that holds the graph.
  uint32_t checksum = 0;
  /// Its `effects()` run at every step.
  std::shared_ptr<Graph> graph;
  /// The named ones. Without any, one with no name: the graph's own inputs and outputs.
  std::vector<Signature> signatures;
  std::vector<Initializer> initializers;

  /// Any value of the graph by the format's naming, inner ones included. Null `value` if there is none.
  virtual Endpoint find_tensor(std::string_view name) const = 0;
};

/// One file format. `src/api` lists them.
struct Format {
  std::string_view name;
  /// Whether the file or folder is of this format, going by its name and at most its first bytes.
  bool (*recognizes)(const std::filesystem::path& path);
  /// Looks at `options.tags` only. Errors need not name `path`: the caller adds it.
  std::shared_ptr<ModelFile> (*read)(const std::filesystem::path& path, const LoadOptions& options);
  const OpTable& (*ops)();
};

}  // namespace weir
