#include "api/interface.h"

#include <algorithm>
#include <set>

#include "base/check.h"

namespace weir {
namespace {

const Signature& choose_signature(const ModelFile& file, const LoadOptions& options) {
  static const Signature none;
  if (!options.signature && file.signatures.size() <= 1)
    return file.signatures.empty() ? none : file.signatures[0];
  const std::string wanted = options.signature.value_or("serving_default");
  const auto found = std::ranges::find(file.signatures, wanted, &Signature::name);
  if (found != file.signatures.end()) return *found;
  if (!options.signature && options.outputs) return none;
  std::vector<Port> names;
  for (const Signature& signature : file.signatures) {
    if (!signature.name.empty()) names.push_back({signature.name});
  }
  fail(ErrorCode::NotFound, "there is no signature '{}'; the signatures are {}", wanted, quoted_names(names));
}

/// One of `declared`, or else any tensor of the graph, under the name asked for.
Endpoint resolve(const ModelFile& file, const std::vector<Endpoint>& declared, const std::string& name,
                 std::string_view what) {
  const Endpoint* known = find_endpoint(declared, name);
  Endpoint endpoint = known != nullptr ? *known : file.find_tensor(name);
  if (!endpoint.value) {
    fail(ErrorCode::NotFound, "there is no {} '{}'; the {}s are {}", what, name, what,
         quoted_names(ports_of(declared)));
  }
  endpoint.port.name = name;
  return endpoint;
}

std::vector<Endpoint> resolve_all(const ModelFile& file, const std::vector<Endpoint>& declared,
                                  const std::vector<std::string>& names, std::string_view what) {
  std::vector<Endpoint> endpoints;
  for (const std::string& name : names) {
    check(std::ranges::count(names, name) == 1, "{} '{}' is listed twice", what, name);
    endpoints.push_back(resolve(file, declared, name, what));
  }
  return endpoints;
}

Interface::Pair make_pair(const ModelFile& file, const Signature& signature, const StatePair& names) {
  Interface::Pair pair{resolve(file, signature.inputs, names.input, "input"),
                       resolve(file, signature.outputs, names.output, "output")};
  const Port& input = pair.input.port;
  const Port& output = pair.output.port;
  check(is_numeric(input.dtype) && input.shape.has_rank(),
        "input '{}' cannot be state: it needs a numeric type and a rank, but is {}{}", input.name,
        input.dtype, input.shape);
  check(output.dtype == input.dtype || output.dtype == DType::Unknown,
        "output '{}' is {}, so it cannot feed '{}', which is {}", output.name, output.dtype, input.name,
        input.dtype);
  return pair;
}

}  // namespace

Interface::Interface(std::shared_ptr<ModelFile> model_file, const LoadOptions& options)
    : file(std::move(model_file)), source(std::make_shared<Source>(file)) {
  const Signature& signature = choose_signature(*file, options);
  inputs = options.inputs ? resolve_all(*file, signature.inputs, *options.inputs, "input") : signature.inputs;
  outputs =
      options.outputs ? resolve_all(*file, signature.outputs, *options.outputs, "output") : signature.outputs;
  for (const auto* endpoints : {&inputs, &outputs}) {
    for (const Endpoint& endpoint : *endpoints) {
      check(static_cast<bool>(endpoint.value), "the signature's '{}' names a tensor that does not exist",
            endpoint.port.name);
    }
  }
  for (const StatePair& names : options.state) {
    const Pair pair = make_pair(*file, signature, names);
    check(
        std::ranges::none_of(pairs, [&](const Pair& other) { return other.input.value == pair.input.value; }),
        "input '{}' is in two state pairs", names.input);
    pairs.push_back(pair);
    std::erase_if(inputs, [&](const Endpoint& input) { return input.value == pair.input.value; });
    if (!options.outputs) {
      std::erase_if(outputs,
                    [&](const Endpoint& output) { return find_endpoint({output}, names.output) != nullptr; });
    }
  }

  Region region{file->graph, {}, {}, file->graph->effects()};
  for (const Endpoint& output : outputs) region.outputs.push_back(output.value);
  for (const Pair& pair : pairs) region.outputs.push_back(pair.output.value);
  if (!options.inputs && signature.name.empty() && file->graph->inputs().empty()) {
    // Such a graph has no interface of its own, and may hold placeholders for training.
    const std::vector<Node*> needed = region.nodes();
    const std::set<const Node*> is_needed(needed.begin(), needed.end());
    std::erase_if(inputs, [&](const Endpoint& input) { return !is_needed.contains(input.value.node); });
  }
  for (const Endpoint& input : inputs) region.inputs.push_back(input.value);
  for (const Pair& pair : pairs) region.inputs.push_back(pair.input.value);
  step = &source->schedule(region);
  for (const auto& [node, op] : step->steps) {
    if (node->input_count() > 0 || node->variable) continue;  // It has a default.
    for (const Endpoint& input : signature.inputs) {
      check(input.value.node != node, "the outputs need the input '{}', which is not listed",
            input.port.name);
    }
  }

  needs = survey(*source, *step);
  for (const auto& variable : needs.variables) {
    if (needs.written.contains(variable.get())) state_variables.push_back(variable.get());
  }
  std::ranges::stable_sort(state_variables, {}, &Variable::is_hidden);
}

std::vector<Port> Interface::state_ports(bool with_hidden) const {
  std::vector<Port> ports;
  for (const Pair& pair : pairs) ports.push_back(pair.input.port);
  for (const Variable* variable : state_variables) {
    if (with_hidden || !variable->is_hidden)
      ports.push_back({variable->id, variable->dtype, variable->shape});
  }
  return ports;
}

void Interface::check_input(const Endpoint& input, const Tensor& value, std::string_view what) {
  const Port& port = input.port;
  const bool has_type = value && (port.dtype == DType::Unknown || port.dtype == value.dtype());
  const bool has_shape = value.dtype() == DType::List || port.shape.is_compatible_with(value.shape());
  check(has_type && has_shape, "{} '{}' must be {}{}, but is {}", what, port.name, port.dtype, port.shape,
        value);
  for (int axis = 0; axis < std::min<int64_t>(value.rank(), std::ssize(input.dim_bounds)); ++axis) {
    const auto [least, greatest] = input.dim_bounds[axis];
    check(value.shape()[axis] >= least && (greatest < 0 || value.shape()[axis] <= greatest),
          "{} '{}' must have from {} to {} elements along axis {}, but is {}", what, port.name, least,
          greatest, axis, value);
  }
}

std::vector<Port> ports_of(const std::vector<Endpoint>& endpoints) {
  std::vector<Port> ports;
  ports.reserve(endpoints.size());
  for (const Endpoint& endpoint : endpoints) ports.push_back(endpoint.port);
  return ports;
}

std::string quoted_names(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back("'" + port.name + "'");
  return names.empty() ? "none" : to_text(names);
}

const Endpoint* find_endpoint(const std::vector<Endpoint>& endpoints, std::string_view name) {
  auto found =
      std::ranges::find_if(endpoints, [&](const Endpoint& endpoint) { return endpoint.port.name == name; });
  if (found == endpoints.end()) {
    found = std::ranges::find_if(
        endpoints, [&](const Endpoint& endpoint) { return std::ranges::count(endpoint.aliases, name) > 0; });
  }
  return found == endpoints.end() ? nullptr : &*found;
}

}  // namespace weir
