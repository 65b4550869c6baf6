#include "tf_api/library.h"

#include <algorithm>
#include <array>

#include "api/graphs/new_node.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/file.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/values.h"
#include "formats/tensorflow/variables.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "tf_api/tensor.h"

namespace weir::tf_api {

using namespace tensorflow;

namespace {

std::string graph_of_one(const Node& node) {
  return wire::Writer().bytes(GraphNodes, encode_node(node)).take();
}

template <class Make>
Attribute list_of(int count, const Make& make) {
  std::vector<Attribute> list;
  list.reserve(std::max(count, 0));
  for (int i = 0; i < count; ++i) list.emplace_back(make(i));
  return list;
}

}  // namespace

const Op* find_op(std::string_view name) { return op_table().find(name); }

std::string_view attribute_kind(const OpSignature& signature, std::string_view name) {
  for (const auto& [listed, kind] : signature.attributes) {
    if (listed == name) return kind;
  }
  return {};
}

int argument_length(const Node& node, std::string_view name, bool is_input) {
  const Op* op = find_op(node.op);
  if (op == nullptr) unsupported("{}", node);
  for (const OpArgument& argument : is_input ? op->signature.inputs : op->signature.outputs) {
    if (argument.name == name) return op->signature.count(argument, node);
  }
  fail("{} has no {} '{}'", node, is_input ? "input" : "output", name);
}

TF_AttrType attribute_type(std::string_view kind) {
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func"});
  if (kind.starts_with("list(")) kind = kind.substr(5, kind.size() - 6);
  const auto* found = std::ranges::find(kKinds, kind);
  check(found != kKinds.end(), "the kind of the attribute is not known");
  return static_cast<TF_AttrType>(found - kKinds.begin());
}

std::string_view function_name(std::string_view function_def) {
  const std::string_view name =
      wire::find_bytes(wire::find_bytes(function_def, FunctionSignature), SignatureName);
  check(!name.empty(), "expected a FunctionDef with a name");
  return name;
}

void Settings::set(const char* name, FunctionRef<Attribute()> make) noexcept {
  try {
    values.set(name, make());
  } catch (...) {
    if (failure.code == TF_OK) report_exception(&failure);
  }
}

void Settings::set_encoded(const char* name, std::string_view message) {
  const Attribute value = read_attribute(SharedBytes::from(std::string(message)), {});
  values.set(name, value);
  if (value.kind() == Attribute::Kind::Type && encode_attribute(value) != message)
    spellings += wire::Writer().bytes(NodeAttributes, encode_map_entry(name, message)).take();
}

void Settings::set_type(const char* name, TF_DataType dtype) {
  set(name, [&] {
    if (data_type_of(dtype_of(dtype)) != dtype)
      set_encoded(name, wire::Writer().integer(value_field::Type, dtype).take());
    return Attribute(dtype_of(dtype));
  });
}

void Settings::set_types(const char* name, const TF_DataType* dtypes, int count) {
  set(name, [&] { return list_of(count, [&](int i) { return dtype_of(dtypes[i]); }); });
}

void Settings::set_strings(const char* name, const void* const* strings, const size_t* lengths, int count) {
  set(name,
      [&] { return list_of(count, [&](int i) { return std::string(view_of(strings[i], lengths[i])); }); });
}

void Settings::set_shapes(const char* name, const int64_t* const* dims, const int* ranks, int count) {
  set(name, [&] { return list_of(count, [&](int i) { return shape_of(dims[i], ranks[i]); }); });
}

void Settings::set_ints(const char* name, const int64_t* numbers, int count) {
  set(name, [&] { return list_of(count, [&](int i) { return numbers[i]; }); });
}

void Settings::set_floats(const char* name, const float* numbers, int count) {
  set(name, [&] { return list_of(count, [&](int i) { return double{numbers[i]}; }); });
}

void Settings::set_bools(const char* name, const unsigned char* flags, int count) {
  set(name, [&] { return list_of(count, [&](int i) { return flags[i] != 0; }); });
}

void Library::add(const SharedBytes& function_def) {
  const auto [known, is_new] = functions_.emplace(function_name(function_def.bytes), function_def);
  check(known->second.bytes == function_def.bytes, "another function is named '{}'", known->first);
  if (is_new) source_.reset();
}

void Library::remove(std::string_view name) {
  if (functions_.erase(std::string(name)) == 0) fail("there is no function '{}'", name);
  source_.reset();
}

std::string Library::encoded() const {
  wire::Writer library;
  for (const auto& [name, function] : functions_) library.bytes(1, function.bytes);
  return wire::Writer().bytes(GraphLibrary, library.take()).take();
}

const std::shared_ptr<Source>& Library::source() {
  if (source_) return source_;
  Node nothing;
  nothing.name = nothing.op = "NoOp";
  // The client names the checkpoints, so they may lie anywhere.
  const auto file = std::make_shared<File>(SharedBytes::from(graph_of_one(nothing) + encoded()), "/");
  return source_ = std::make_shared<Source>(file);
}

std::shared_ptr<Source> Library::new_source() {
  return std::make_shared<Source>(std::shared_ptr<const Dialect>(source(), &source()->dialect()));
}

Node Library::make_node(const std::string& op, const std::string& name, const Settings& settings,
                        std::span<const DType> inputs) const {
  check(settings.failure.code == TF_OK, "{}", settings.failure.message);
  Node node;
  node.name = name;
  node.op = op;
  node.unknown_fields = settings.spellings;
  const Op* found = find_op(op);
  if (found == nullptr) {
    const auto function = functions_.find(op);
    check(function != functions_.end(), "there is no op or function '{}'", op);
    node.attributes = settings.values;
    const std::string library = wire::Writer().bytes(1, function->second.bytes).take();
    const GraphDef call(
        SharedBytes::from(graph_of_one(node) + wire::Writer().bytes(GraphLibrary, library).take()));
    node = *call.graph()->node(0);
    match_arguments(find_op(node.op)->signature, node.attributes, inputs.size());
    return node;
  }

  const OpSignature& signature = found->signature;
  Attributes known;
  for (const auto& [key, value] : settings.values) {
    if (key.starts_with('_') || !attribute_kind(signature, key).empty()) {
      known.set(key, value);
    } else {
      node.unknown_fields +=
          wire::Writer().bytes(NodeAttributes, encode_map_entry(key, encode_attribute(value))).take();
    }
  }
  node.attributes = conform_attributes(signature, known);
  add_implied_attributes(signature, inputs, node.attributes);
  for (const auto& [key, kind] : signature.attributes) {
    const Attribute* value = signature.find_attribute(node, key);
    check(value != nullptr, "attribute '{}' is missing", key);
    if (!node.attributes.has(key)) node.attributes.set(key, *value);
  }
  int64_t count = 0;
  for (const OpArgument& output : signature.outputs) count += signature.count(output, node);
  check(count <= UINT16_MAX, "a node cannot have {} outputs", count);
  Graph::set_output_count(node, static_cast<int>(count));
  node.variable = declared_variable(node, "");
  return node;
}

}  // namespace weir::tf_api
