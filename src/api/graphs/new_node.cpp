#include "api/graphs/new_node.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/check.h"

namespace weir {
namespace {

using Kind = Attribute::Kind;

/// Empty if the signature has no such attribute.
std::string_view kind_of(const OpSignature& signature, std::string_view name) {
  for (const auto& [listed, kind] : signature.attributes) {
    if (listed == name) return kind;
  }
  return {};
}

bool lists_types(const OpSignature& signature, const OpArgument& argument) {
  return kind_of(signature, argument.type) == "list(type)";
}

/// Nothing if only the number of inputs can tell.
std::optional<int64_t> stated_count(const OpSignature& signature, const OpArgument& argument,
                                    const Attributes& attributes) {
  if (argument.is_variadic) return std::nullopt;
  if (!argument.count_attribute.empty()) {
    if (!attributes.has(argument.count_attribute)) return std::nullopt;
    return std::max(attributes.get<int>(argument.count_attribute), 0);
  }
  if (!lists_types(signature, argument)) return 1;
  if (!attributes.has(argument.type)) return std::nullopt;
  return std::ssize(attributes.get<std::vector<Attribute>>(argument.type));
}

Attribute conform_shape(const Attribute& value) {
  if (!value) return Shape();
  if (value.kind() != Kind::List) return value.as<Shape>();
  Dims dims;
  for (const Attribute& dim : value.as<std::vector<Attribute>>()) {
    dims.push_back(dim ? dim.as<int64_t>() : kUnknownDim);
    check(dims.back() >= kUnknownDim, "a dimension cannot be {}", dims.back());
  }
  return Shape(dims);
}

Attribute conform(const Attribute& value, std::string_view kind) {
  if (kind == "shape") return conform_shape(value);
  if (!value || value.kind() == Kind::Object) return value;
  if (kind.starts_with("list(")) {
    auto elements = value.kind() == Kind::List ? value.as<std::vector<Attribute>>() : std::vector{value};
    for (Attribute& element : elements) element = conform(element, kind.substr(5, kind.size() - 6));
    return elements;
  }
  if (kind == "int") return value.as<int64_t>();
  if (kind == "float") return value.as<double>();
  if (kind == "bool") return value.as<bool>();
  if (kind == "string") return value.as<std::string>();
  if (kind == "tensor") return value.as<Tensor>();
  if (kind == "graph") return value.as<Subgraph>();
  if (kind == "func")
    return value.kind() == Kind::String ? FunctionName{value.as<std::string>()} : value.as<FunctionName>();
  if (kind != "type") return value;
  if (value.kind() != Kind::String) return value.as<DType>();
  const std::optional<DType> dtype = dtype_from_name(value.as<std::string>());
  if (!dtype) fail("there is no element type '{}'", value.as<std::string>());
  return *dtype;
}

}  // namespace

std::vector<const OpArgument*> match_arguments(const OpSignature& signature, const Attributes& attributes,
                                               size_t input_count) {
  auto surplus = static_cast<int64_t>(input_count);
  int64_t open = 0;
  for (const OpArgument& argument : signature.inputs) {
    const std::optional<int64_t> count = stated_count(signature, argument, attributes);
    surplus -= count.value_or(0);
    open += count ? 0 : 1;
  }
  std::vector<const OpArgument*> arguments;
  for (const OpArgument& argument : signature.inputs) {
    const int64_t count = stated_count(signature, argument, attributes)
                              .value_or(std::max<int64_t>(surplus, 0) / std::max<int64_t>(open, 1));
    const int64_t given = std::min<int64_t>(count, static_cast<int64_t>(input_count - arguments.size()));
    check(given == count || argument.is_optional, "input '{}' is missing", argument.name);
    arguments.insert(arguments.end(), given, &argument);
  }
  check(arguments.size() == input_count, "it takes {} inputs, but is given {}", arguments.size(),
        input_count);
  return arguments;
}

Attributes conform_attributes(const OpSignature& signature, const Attributes& given) {
  Attributes conformed;
  for (const auto& [name, value] : given) {
    const std::string_view kind = kind_of(signature, name);
    if (kind.empty() && !name.starts_with('_')) {
      std::vector<std::string> names;
      for (const auto& listed : signature.attributes) names.push_back(listed.first);
      fail(ErrorCode::NotFound, "there is no attribute '{}'; the attributes are {}", name,
           names.empty() ? "none" : to_text(names));
    }
    try {
      conformed.set(name, conform(value, kind));
    } catch (const Error& error) {
      throw error.within(format("attribute '{}'", name));
    }
  }
  return conformed;
}

void add_implied_attributes(const OpSignature& signature, std::span<const DType> inputs,
                            Attributes& attributes) {
  const std::vector<const OpArgument*> arguments = match_arguments(signature, attributes, inputs.size());
  for (const OpArgument& argument : signature.inputs) {
    std::vector<DType> dtypes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (arguments[i] == &argument) dtypes.push_back(inputs[i]);
    }
    if (!argument.count_attribute.empty()) attributes.set(argument.count_attribute, std::ssize(dtypes));
    if (attributes.has(argument.type)) continue;
    if (lists_types(signature, argument)) {
      attributes.set(argument.type, dtypes);
    } else if (kind_of(signature, argument.type) == "type" && !dtypes.empty() &&
               dtypes[0] != DType::Unknown) {
      attributes.set(argument.type, dtypes[0]);
    }
  }
}

int default_output_count(const OpSignature& signature, const Node& node) {
  int required = 0;
  int all = 0;
  for (const OpArgument& argument : signature.outputs) {
    const int count = signature.count(argument, node);
    all += count;
    required += argument.is_optional ? 0 : count;
  }
  return required > 0 ? required : all;
}

}  // namespace weir
