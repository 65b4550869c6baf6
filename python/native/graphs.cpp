// Graphs, their nodes and their scopes.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/check.h"
#include "native/bindings.h"
#include "native/graph_conversions.h"
#include "native/ports.h"
#include "native/saving.h"

namespace weir::python {
namespace {

using namespace nb::literals;
using graphs::Graph;
using graphs::Node;
using graphs::Value;

nb::object or_empty(nb::handle mapping) {
  return mapping.is_none() ? nb::object(nb::dict()) : nb::borrow(mapping);
}

std::vector<std::pair<std::string, std::string>> name_pairs(nb::handle mapping) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const nb::handle item : or_empty(mapping).attr("items")())
    pairs.emplace_back(nb::cast<std::string>(item[0]), nb::cast<std::string>(item[1]));
  return pairs;
}

/// A value, or its name.
Value value_in(const Graph& graph, nb::handle object) {
  return nb::isinstance<nb::str>(object) ? graph.value(nb::cast<std::string>(object)) : operand_from(object);
}

/// From a dict of values, or a list of names.
graphs::NamedValues named_values(const Graph& graph, nb::handle given) {
  graphs::NamedValues values;
  const bool is_dict = nb::isinstance<nb::dict>(given);
  for (const nb::handle name : given)
    values.emplace_back(nb::cast<std::string>(name), value_in(graph, is_dict ? given[name] : name));
  return values;
}

nb::dict to_dict(const graphs::NamedValues& values) {
  nb::dict dict;
  for (const auto& [name, value] : values) dict[to_str(name)] = to_python(value);
  return dict;
}

nb::dict run(const Graph& graph, nb::handle inputs) {
  TensorMap tensors;
  for (const nb::handle name : or_empty(inputs)) {
    const auto text = nb::cast<std::string>(name);
    DType wanted = DType::Unknown;
    for (const auto& [known, value] : graph.inputs()) {
      if (!nb::hasattr(inputs[name], "__array_interface__") && known == text) wanted = value.dtype();
    }
    tensors.emplace(text, tensor_from(inputs[name], wanted));
  }
  const TensorMap results = graph.run(tensors);
  nb::dict outputs;
  for (const auto& [name, value] : graph.outputs()) outputs[to_str(name)] = to_numpy(results.at(name));
  return outputs;
}

nb::object evaluate(const Graph& graph, nb::handle outputs, nb::handle feeds,
                    const std::vector<Node>& targets) {
  std::vector<std::pair<Value, Tensor>> fed;
  for (const nb::handle key : or_empty(feeds)) {
    const Value value = value_in(graph, key);
    fed.emplace_back(value, tensor_from(feeds[key], value.dtype()));
  }
  const bool is_listed = nb::isinstance<nb::list>(outputs) || nb::isinstance<nb::tuple>(outputs);
  graphs::Values fetched;
  for (const nb::handle output : is_listed ? nb::borrow(outputs) : nb::make_tuple(outputs))
    fetched.push_back(value_in(graph, output));
  nb::list results;
  for (const Tensor& result : graph.evaluate(fetched, fed, targets)) results.append(to_numpy(result));
  return is_listed ? nb::object(results) : results[0];
}

nb::str to_dot(const Graph& graph, nb::handle state, int max_boxes) {
  LoadOptions options;
  for (const auto& [input, output] : name_pairs(state)) options.state.push_back({input, output});
  return to_str(graph.to_dot(options, max_boxes));
}

nb::dict save_graph(const Graph& graph, const std::filesystem::path& path, nb::handle state,
                    nb::handle shapes, nb::handle constants) {
  LoadOptions options;
  for (const auto& [input, output] : name_pairs(state)) options.state.push_back({input, output});
  const nb::object saving =
      nb::module_::import_("weir._saving").attr("save_options")(shapes, constants, nb::none());
  return named_pairs(graph.save(path, options, nb::cast<const SaveOptions&>(saving)));
}

nb::object to_svg(const Graph& graph, nb::handle state, int max_boxes) {
  return nb::module_::import_("weir._graphs").attr("render_svg")(to_dot(graph, state, max_boxes));
}

void bind_node(nb::module_& module) {
  nb::class_<Node>(module, "Node", "One application of an op. Once it is removed, using it is an error.")
      .def_prop_ro("graph", &Node::graph)
      .def_prop_rw(
          "name", [](const Node& self) { return to_str(self.name()); }, &Node::rename)
      .def_prop_ro("op", [](const Node& self) { return to_str(self.op()); })
      .def_prop_ro("version", &Node::version)
      .def_prop_rw("device", &Node::device, &Node::set_device)
      .def_prop_ro("inputs", [](const Node& self) { return to_python(self.inputs()); })
      .def_prop_ro("outputs", [](const Node& self) { return to_python(self.outputs()); })
      .def_prop_ro("control_inputs", &Node::control_inputs)
      .def_prop_ro("attrs", [](const Node& self) { return to_python(self.attrs()); })
      .def_prop_rw("variable", &Node::variable, &Node::set_variable)
      .def_prop_rw("variable_id", &Node::variable_id, &Node::set_variable_id)
      .def("output", &Node::output, "index"_a = 0)
      .def("attr", [](const Node& self, std::string_view name) { return to_python(self.attr(name)); })
      .def(
          "set_attr",
          [](const Node& self, const std::string& name, nb::handle value) {
            self.set_attr(name, attribute_from(value));
          },
          "name"_a, "value"_a.none())
      .def("set_attrs",
           [](const Node& self, nb::handle attributes) { self.set_attrs(attributes_from(attributes)); })
      .def(
          "__eq__", [](const Node& self, const Node& other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](const Node& self) { return self.id(); })
      .def("__repr__",
           [](const Node& self) { return to_str(format("<weir.Node '{}' {}>", self.name(), self.op())); });
}

void bind_building(nb::class_<Graph>& type) {
  type.def(nb::init<std::string_view>(), "format"_a = "")
      .def("record", [](const Graph& self) { return ScopeManager{[=] { return self.record(); }}; })
      .def("name_scope",
           [](const Graph& self, const std::string& name) {
             return ScopeManager{[=] { return self.name_scope(name); }};
           })
      .def("device",
           [](const Graph& self, const std::string& device) {
             return ScopeManager{[=] { return self.device(device); }};
           })
      .def("control_dependencies",
           [](const Graph& self, const std::vector<Node>& nodes) {
             return ScopeManager{[=] { return self.control_dependencies(nodes); }};
           })
      .def(
          "input",
          [](const Graph& self, const std::string& name, nb::handle dtype, nb::handle shape) {
            return self.input(name, dtype_from(dtype), shape_from(shape));
          },
          "name"_a, "dtype"_a, "shape"_a = nb::none())
      .def("output",
           [](const Graph& self, const std::string& name, nb::handle value) {
             const graphs::Scope recording = self.record();
             self.output(name, operand_from(value));
           })
      .def("remove_output", &Graph::remove_output)
      .def(
          "constant",
          [](const Graph& self, nb::handle value, const std::string& name) {
            return self.constant(operand_from(value), name);
          },
          "value"_a, "name"_a = "")
      .def(
          "variable",
          [](const Graph& self, nb::handle initial, nb::handle dtype, nb::handle shape,
             const nb::kwargs& options) {
            const graphs::Scope recording = self.record();
            return make_variable(initial, dtype, shape, options);
          },
          "initial"_a = nb::none(), "dtype"_a = nb::none(), "shape"_a = nb::none(), "options"_a)
      .def(
          "add_node",
          [](const Graph& self, std::string_view op, nb::handle inputs, nb::handle attributes,
             const std::string& name, int version, std::optional<int> output_count) {
            const graphs::Scope recording = self.record();
            return self.add_node(op, operands_from(inputs), attributes_from(attributes),
                                 {name, version, output_count});
          },
          "op"_a, "inputs"_a = nb::tuple(), "attributes"_a = nb::none(), "name"_a = "", "version"_a = 0,
          "output_count"_a = nb::none())
      .def("set_effect", &Graph::set_effect, "node"_a, "is_effect"_a = true)
      .def("add_to_collection", &Graph::add_to_collection);
}

void bind_inspecting(nb::class_<Graph>& type) {
  type.def_prop_ro("nodes", &Graph::nodes)
      .def_prop_ro("inputs", [](const Graph& self) { return to_dict(self.inputs()); })
      .def_prop_ro("outputs", [](const Graph& self) { return to_dict(self.outputs()); })
      .def_prop_ro("effects", &Graph::effects)
      .def_prop_ro("variables", &Graph::variables)
      .def("node", &Graph::node)
      .def("value", &Graph::value)
      .def("collection", &Graph::collection)
      .def("save", &save_graph, "path"_a, nb::kw_only(), "state"_a = nb::none(), "shapes"_a = nb::none(),
           "constants"_a = nb::none())
      .def("to_dot", &to_dot, "state"_a = nb::none(), "max_boxes"_a = graphs::kDefaultBoxes)
      .def("to_svg", &to_svg, "state"_a = nb::none(), "max_boxes"_a = graphs::kDefaultBoxes)
      .def("_repr_svg_", [](const Graph& self) { return to_svg(self, nb::none(), graphs::kDefaultBoxes); })
      .def("run", &run, "inputs"_a = nb::none())
      .def("evaluate", &evaluate, "outputs"_a, "feeds"_a = nb::none(), "targets"_a = nb::tuple())
      .def(
          "__eq__", [](const Graph& self, const Graph& other) { return self == other; }, nb::is_operator())
      .def("__repr__",
           [](const Graph& self) { return format("<weir.Graph of {} nodes>", self.nodes().size()); });
}

void bind_editing(nb::class_<Graph>& type) {
  type.def("update_edge", [](const Graph& self, const Node& node, int input,
                             nb::handle value) { self.update_edge(node, input, operand_from(value)); })
      .def("add_control_edge", &Graph::add_control_edge)
      .def("remove_control_edge", &Graph::remove_control_edge)
      .def("replace_all_uses",
           [](const Graph& self, const Value& old_value, nb::handle new_value) {
             self.replace_all_uses(old_value, operand_from(new_value));
           })
      .def("insert",
           [](const Graph& self, const Value& value, nb::handle make) {
             return self.insert(value,
                                [&](const Value& given) { return operand_from(make(to_python(given))); });
           })
      .def("remove", &Graph::remove)
      .def("clone", [](const Graph& self, const Node& node,
                       nb::handle inputs) { return self.clone(node, operands_from(inputs)); })
      .def("freeze", &Graph::freeze, "variables"_a = nb::none())
      .def("unfreeze", &Graph::unfreeze)
      .def("low_latency", &Graph::low_latency)
      .def("copy", &Graph::copy)
      .def("__deepcopy__", [](const Graph& self, nb::handle /*memo*/) { return self.copy(); })
      .def(
          "extract",
          [](const Graph& self, nb::handle inputs, nb::handle outputs) {
            return self.extract(named_values(self, inputs), named_values(self, outputs));
          },
          "inputs"_a, "outputs"_a)
      .def(
          "join",
          [](const Graph& self, const Graph& next, nb::handle connections, const std::string& name) {
            return self.join(next, name_pairs(connections), name);
          },
          "next"_a, "connections"_a, "name"_a = "next");
}

}  // namespace

void bind_graphs(nb::module_& module) {
  nb::class_<ScopeManager>(module, "Scope")
      .def("__enter__",
           [](ScopeManager& self) {
             check(!self.entered, "the scope has been entered already");
             self.entered = std::make_shared<graphs::Scope>(self.enter());
           })
      .def("__exit__", [](ScopeManager& self, const nb::args& /*error*/) { self.entered.reset(); });
  bind_node(module);
  nb::class_<Graph> type(module, "Graph",
                         "Nodes and edges, built or read from a file. One thread at a time may use it.");
  bind_building(type);
  bind_inspecting(type);
  bind_editing(type);
  module.def("read", [](const std::filesystem::path& path, const LoadOptions& options) {
    return without_gil([&] { return graphs::read(path, options); });
  });
  module.def("load",
             [](const Graph& graph, const LoadOptions& options) { return NamedModel(load(graph, options)); });
  module.def("trace", [](nb::handle function) {
    return graphs::trace(
        [&](const graphs::Values& /*none*/) {
          function(*graphs::recording_graph());
          return graphs::Values();
        },
        {});
  });
  module.def("recording_graph", &graphs::recording_graph,
             "The graph that is recording on this thread, if any.");
  module.def(
      "name_scope",
      [](const std::string& name) { return ScopeManager{[=] { return graphs::name_scope(name); }}; },
      "A name scope of the graph that is recording, if any.");
  module.def(
      "device",
      [](const std::string& device) { return ScopeManager{[=] { return graphs::device(device); }}; },
      "A device scope of the graph that is recording, if any.");
  module.def(
      "init_scope", [] { return ScopeManager{graphs::init_scope}; },
      "Lifts what is made out of loop bodies into their graph, and out of a traced function into eager "
      "mode.");
}

}  // namespace weir::python
