#include "formats/tensorflow/object_graph.h"

#include <algorithm>
#include <iterator>

#include "base/check.h"
#include "formats/edited_file.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/file.h"
#include "formats/wire.h"

namespace weir::tensorflow {
namespace {

using wire::find_all;
using wire::find_bytes;

enum ObjectGraphField : uint8_t { Objects = 1, ConcreteFunctions };
enum ObjectField : uint8_t { SavedVariableKind = 7, CapturedTensorKind = 12 };
enum ConcreteFunctionField : uint8_t { BoundInputs = 2, OutputSignature = 4 };

const File* original_of(const Dialect& dialect) {
  const auto* edited = dynamic_cast<const EditedFile*>(&dialect);
  return dynamic_cast<const File*>(edited != nullptr ? edited->original.get() : &dialect);
}

/// From a protobuf map with string keys. Empty if there is none.
std::string_view map_value(std::string_view message, uint32_t field, std::string_view key) {
  for (const std::string_view entry : find_all(message, field)) {
    if (find_bytes(entry, 1) == key) return find_bytes(entry, 2);
  }
  return {};
}

class ObjectGraph {
 public:
  explicit ObjectGraph(const File& file)
      : message_(find_bytes(file.origin.meta_graph.bytes, meta_field::ObjectGraph)),
        objects_(find_all(message_, Objects)) {}

  std::string_view function(std::string_view name) const {
    return map_value(message_, ConcreteFunctions, name);
  }
  /// Empty unless the object is of that kind.
  std::string_view object(int64_t id, ObjectField kind) const {
    return id >= 0 && id < std::ssize(objects_) ? find_bytes(objects_[id], kind) : "";
  }

 private:
  std::string_view message_;
  std::vector<std::string_view> objects_;
};

/// TensorFlow 1 lists the trainable ones among all.
void add_uncollected(const File& file, std::set<std::string>& ids) {
  const auto members = [&](std::string_view collection) {
    enum Field : uint8_t { BytesList = 2, Values = 1, VariableName = 1 };
    const std::string_view list =
        map_value(file.origin.meta_graph.bytes, meta_field::Collections, collection);
    std::set<std::string> found;
    for (const std::string_view definition : find_all(find_bytes(list, BytesList), Values)) {
      const Value value = file.find_tensor(find_bytes(definition, VariableName)).value;
      if (value && value.node->variable) found.insert(value.node->variable->id);
    }
    return found;
  };
  std::ranges::set_difference(members("variables"), members("trainable_variables"),
                              std::inserter(ids, ids.end()));
}

/// A CapturedTensor names a value of the function in which the custom gradient was first traced.
size_t position_among_inputs(const File& file, std::string_view captured, const std::string& type) {
  enum Field : uint8_t { Name = 1, Function };
  const std::string function(find_bytes(captured, Function));
  const std::string_view name = find_bytes(captured, Name);
  const Subgraph body = file.has_function(function) ? file.function({function}) : Subgraph();
  if (body) {
    for (const Node* node : body->nodes()) {
      if (node->attributes.get_or<std::string>("_gradient_op_type", "") != type) continue;
      for (int index = 0; index < node->input_count(); ++index) {
        const Value input = node->input(index);
        if (input && (name == input.node->name || name == format("{}:{}", input.node->name, input.index)))
          return index;
      }
    }
  }
  unsupported("the custom gradient '{}', which uses more than its function's arguments and results", type);
}

}  // namespace

std::vector<int64_t> captured_objects(std::string_view function) {
  std::vector<int64_t> objects;
  for (wire::Reader in(function); in.next();) {
    if (in.field() == BoundInputs) in.append_to(objects);
  }
  return objects;
}

std::set<std::string> frozen_variables(const Dialect& dialect) {
  constexpr uint32_t kIsTrainable = 3;
  std::set<std::string> ids;
  const File* file = original_of(dialect);
  if (file == nullptr) return ids;
  add_uncollected(*file, ids);
  const ObjectGraph graph(*file);
  for (const Node* call : file->graph->nodes()) {
    if (call->op != "StatefulPartitionedCall") continue;
    const auto objects = captured_objects(graph.function(call->attributes.get<FunctionName>("f").name));
    if (objects.size() > call->inputs().size()) continue;
    auto input = call->inputs().end() - std::ssize(objects);
    for (const int64_t object : objects) {
      const Value handle = *input++;
      const std::string_view saved = graph.object(object, SavedVariableKind);
      if (handle && handle.node->variable && !saved.empty() && wire::find_integer(saved, kIsTrainable) == 0)
        ids.insert(handle.node->variable->id);
    }
  }
  return ids;
}

SavedGradient saved_gradient(const Dialect& dialect, const std::string& type) {
  enum Field : uint8_t {
    Registered = 3,
    Function = 1,
    Type = 2,
    List = 51,
    Tuple = 52,
    Items = 1,
    Spec = 33
  };
  const File* file = original_of(dialect);
  SavedGradient saved;
  const std::string_view library = file != nullptr ? find_bytes(file->message(), GraphLibrary) : "";
  for (const std::string_view entry : find_all(library, Registered)) {
    if (find_bytes(entry, Type) == type) saved.function = find_bytes(entry, Function);
  }
  if (file == nullptr || saved.function.empty())
    unsupported("the custom gradient '{}', which the file does not hold", type);
  const ObjectGraph graph(*file);
  const std::string_view function = graph.function(saved.function);
  for (const int64_t object : captured_objects(function))
    saved.captures.push_back(position_among_inputs(*file, graph.object(object, CapturedTensorKind), type));
  for (const Field kind : {List, Tuple}) {
    for (const std::string_view item :
         find_all(find_bytes(find_bytes(function, OutputSignature), kind), Items))
      saved.gives.push_back(!find_bytes(item, Spec).empty());
  }
  return saved;
}

}  // namespace weir::tensorflow
