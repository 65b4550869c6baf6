// Values, variables, and applying ops to them.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "api/graphs/eager.h"
#include "api/graphs/recording.h"
#include "base/check.h"
#include "native/bindings.h"
#include "native/graph_conversions.h"
#include "native/ports.h"
#include "weir/custom_op.h"
#include "weir/layers.h"

namespace weir::python {
namespace {

using namespace nb::literals;
using graphs::Value;
using graphs::Values;
using graphs::Variable;

/// A variable beside a symbolic value is read in that value's graph.
template <class Objects>
Values inputs_from(const Objects& objects, Borrower& borrower) {
  Values values;
  values.reserve(objects.size());
  bool has_variable = false;
  for (const nb::handle object : objects) {
    const bool is_variable = !nb::isinstance<Value>(object) && nb::isinstance<Variable>(object);
    values.push_back(is_variable ? Value() : operand_from(object, &borrower));
    has_variable |= is_variable;
  }
  if (!has_variable) return values;
  const graphs::Scope recording = graphs::record_into(graphs::graph_for(values));
  auto value = values.begin();
  for (const nb::handle object : objects) {
    if (value->is_null()) *value = operand_from(object);
    ++value;
  }
  return values;
}

template <class Objects>
nb::object apply_first(std::string_view op, const Objects& objects, nb::handle attributes = nb::none()) {
  Borrower borrower;
  return to_python(graphs::apply(op, inputs_from(objects, borrower), attributes_from(attributes)));
}

nb::list apply_all(std::string_view op, const nb::tuple& objects, nb::handle attributes,
                   const std::string& name, int version, std::optional<int> output_count) {
  Borrower borrower;
  return to_python(graphs::apply_all(op, inputs_from(objects, borrower), attributes_from(attributes),
                                     {name, version, output_count}));
}

graphs::Index index_from(nb::handle object) {
  if (object.is_none()) return graphs::kNewAxis;
  if (object.is(nb::ellipsis())) return graphs::kEllipsis;
  if (!nb::isinstance<nb::slice>(object)) return operand_from(object);
  int64_t step = 1;
  check(object.attr("step").is_none() || nb::try_cast(object.attr("step"), step),
        "a slice's step must be an integer");
  return graphs::Slice{operand_from(object.attr("start")), operand_from(object.attr("stop")), step};
}

Value get_item(nb::handle self, nb::handle index) {
  std::vector<graphs::Index> indices;
  for (const nb::handle entry :
       nb::isinstance<nb::tuple>(index) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index))
    indices.push_back(index_from(entry));
  return operand_from(self).at(indices);
}

nb::object elements_of(nb::handle self) { return to_numpy(operand_from(self).tensor()); }

int64_t length_of(nb::handle self) {
  const Shape shape = shape_from(self.attr("shape"));
  if (shape.rank() == 0 || shape[0] == kUnknownDim)
    throw nb::type_error(format("a value of shape {} has no length", shape).c_str());
  return shape[0];
}

/// What values and variables have in common with arrays.
void add_array_methods(nb::handle type) {
  const auto method = [&](const std::string& name, auto function, const auto&... extras) {
    nb::cpp_function_def(std::move(function), nb::scope(type), nb::name(name.c_str()), nb::is_method(),
                         extras...);
  };
  using Operator = std::pair<std::string, const char*>;
  const auto binary = [&](const std::string& name, const char* op, bool is_reflected) {
    method(
        name,
        [op, is_reflected](nb::handle self, nb::handle other) {
          if (other.is_none()) return nb::borrow(Py_NotImplemented);
          return apply_first(op, is_reflected ? std::array{other, self} : std::array{self, other});
        },
        "other"_a.none());
  };
  for (const auto& [name, op] : std::vector<Operator>{{"add", "add"},
                                                      {"sub", "subtract"},
                                                      {"mul", "multiply"},
                                                      {"truediv", "divide"},
                                                      {"floordiv", "floor_divide"},
                                                      {"mod", "remainder"},
                                                      {"pow", "power"},
                                                      {"matmul", "matmul"},
                                                      {"and", "bitwise_and"},
                                                      {"or", "bitwise_or"},
                                                      {"xor", "bitwise_xor"},
                                                      {"lshift", "left_shift"},
                                                      {"rshift", "right_shift"}}) {
    binary("__" + name + "__", op, false);
    binary("__r" + name + "__", op, true);
  }
  for (const auto& [name, op] : std::vector<Operator>{
           {"__lt__", "less"}, {"__le__", "less_equal"}, {"__gt__", "greater"}, {"__ge__", "greater_equal"}})
    binary(name, op, false);
  if (type.is(nb::type<Value>())) {
    binary("__eq__", "equal", false);
    binary("__ne__", "not_equal", false);
  }
  for (const auto& [name, op] :
       std::vector<Operator>{{"__neg__", "negative"}, {"__abs__", "abs"}, {"__invert__", "invert"}})
    method(name, [op = op](nb::handle self) { return apply_first(op, std::array{self}); });
  method("__getitem__", &get_item, "index"_a.none());
  method("__len__", &length_of);
  method("__iter__", [](nb::handle self) {
    const nb::object builtins = nb::module_::import_("builtins");
    return builtins.attr("map")(self.attr("__getitem__"), builtins.attr("range")(length_of(self)));
  });
  method(
      "__array__",
      [](nb::handle self, nb::handle dtype, nb::handle /*copy*/) {
        return dtype.is_none() ? self.attr("numpy")() : self.attr("numpy")().attr("astype")(dtype);
      },
      "dtype"_a = nb::none(), "copy"_a = nb::none());
  for (const char* name : {"__bool__", "__int__", "__float__", "__index__"})
    method(name, [name](nb::handle self) { return elements_of(self).attr(name)(); });
  type.attr("__array_priority__") = 100;  // So that NumPy leaves `array + value` to the value.
}

nb::str describe_value(const Value& value) {
  if (value.is_symbolic())
    return to_str(format("<weir.Value '{}' {}{}>", value.name(), value.dtype(), value.shape()));
  if (value.dtype() == DType::Handle) return nb::str("<weir.Value handle>");
  return nb::str("<weir.Value {} {}>").format(to_string(value.dtype()), to_numpy(value.tensor()));
}

void bind_value(nb::module_& module) {
  nb::class_<Value> type(module, "Value", "A tensor in eager mode, an output of a node in a graph.");
  type.def_prop_ro("dtype", [](const Value& self) { return dtype_name(self.dtype()); })
      .def_prop_ro("shape", [](const Value& self) { return shape_to_python(self.shape()); })
      .def_prop_ro("is_symbolic", &Value::is_symbolic)
      .def_prop_ro("handle_data",
                   [](const Value& self) {
                     nb::list types;
                     for (const graphs::Type& held : self.handle_data()) types.append(to_python(held));
                     return types;
                   })
      .def_prop_ro("node", &Value::node)
      .def_prop_ro("index", &Value::index)
      .def_prop_ro("name", [](const Value& self) { return to_str(self.name()); })
      .def_prop_ro("uses", &Value::uses)
      .def_prop_ro("T", [](const Value& self) { return graphs::apply("transpose", {self}); })
      .def("same_as", &Value::is)
      .def("numpy", &elements_of)
      .def("__repr__", &describe_value);
  add_array_methods(type);
  type.attr("__hash__") = nb::module_::import_("builtins").attr("object").attr("__hash__");
}

void bind_variable(nb::module_& module) {
  nb::class_<Variable> type(module, "Variable",
                            "A value that lasts. It belongs to the graph that is recording, if any.");
  type.def(
          "__init__",
          [](Variable* self, nb::handle initial, nb::handle dtype, nb::handle shape,
             const nb::kwargs& options) {
            new (self) Variable(make_variable(initial, dtype, shape, options));
          },
          "initial"_a = nb::none(), "dtype"_a = nb::none(), "shape"_a = nb::none(), "options"_a)
      .def_prop_ro("dtype", [](const Variable& self) { return dtype_name(self.dtype()); })
      .def_prop_ro("shape", [](const Variable& self) { return shape_to_python(self.shape()); })
      .def_prop_ro("trainable", &Variable::trainable)
      .def_prop_ro("aggregation",
                   [](const Variable& self) -> nb::object {
                     return nb::module_::import_("weir._graphs")
                         .attr("AGGREGATIONS")[nb::int_(static_cast<int>(self.aggregation()))];
                   })
      .def_prop_ro("handle", &Variable::handle)
      .def("numpy", [](const Variable& self) { return to_python(self.value()); })
      .def("set_value",
           [](const Variable& self, nb::handle value) { self.set_value(tensor_from(value, self.dtype())); })
      .def("read", &Variable::read)
      .def("is_initialized", &Variable::is_initialized)
      .def("__eq__", &Variable::operator==, nb::is_operator())
      .def("__hash__", [](const Variable& self) { return std::hash<std::string>()(self.id()); })
      .def("__repr__", [](const Variable& self) {
        return to_str(format("<weir.Variable '{}' {}{}>", self.id(), self.dtype(), self.shape()));
      });
  for (const auto& [name, field] : {std::pair("id", &Variable::id),
                                    {"name", &Variable::name},
                                    {"device", &Variable::device},
                                    {"caching_device", &Variable::caching_device}})
    type.def_prop_ro(name, [field = field](const Variable& self) { return to_str((self.*field)()); });
  for (const auto& [name, write] : {std::pair("assign", &Variable::assign),
                                    {"assign_add", &Variable::assign_add},
                                    {"assign_sub", &Variable::assign_sub}})
    type.def(name, [write = write](const Variable& self, nb::handle value) {
      return (self.*write)(operand_from(value));
    });
  add_array_methods(type);
}

/// The engine may call a user's op on any thread, and passes on only its own errors.
template <class Call>
auto calling_python(const Call& call) {
  const nb::gil_scoped_acquire acquired;
  try {
    return call();
  } catch (const nb::python_error& error) {
    fail("{}: {}", nb::type_name(error.type()).c_str(), nb::str(error.value()).c_str());
  }
}

void register_op(const std::string& signature, const nb::object& infer, const nb::object& kernel,
                 const nb::object& gradient) {
  graphs::CustomOp op{signature};
  op.infer = [infer](const std::vector<graphs::Type>& inputs, const graphs::Attributes& attributes) {
    return calling_python([&] {
      nb::list given;
      for (const graphs::Type& type : inputs) given.append(to_python(type));
      std::vector<graphs::Type> types;
      for (const nb::handle type : infer(given, to_python(attributes))) types.push_back(type_from(type));
      return types;
    });
  };
  op.kernel = [kernel](const std::vector<Tensor>& inputs, const graphs::Attributes& attributes) {
    return calling_python([&] {
      nb::list given;
      for (const Tensor& tensor : inputs) given.append(to_python(tensor));
      std::vector<Tensor> results;
      for (const nb::handle result : kernel(given, to_python(attributes)))
        results.push_back(tensor_from(result, DType::Unknown));
      return results;
    });
  };
  if (!gradient.is_none()) {
    op.gradient = [gradient](const Values& inputs, const Values& outputs, const Values& seeds,
                             const graphs::Attributes& attributes) {
      return calling_python([&] {
        return operands_from(
            gradient(to_python(inputs), to_python(outputs), to_python(seeds), to_python(attributes)));
      });
    };
  }
  graphs::register_op(std::move(op));
}

void bind_control_flow(nb::module_& module) {
  module.def("cond", [](nb::handle predicate, nb::handle then_branch, nb::handle else_branch) {
    return to_python(graphs::cond(
        operand_from(predicate), [&] { return operands_from(then_branch()); },
        [&] { return operands_from(else_branch()); }));
  });
  module.def("while_loop", [](nb::handle condition, nb::handle body, nb::handle initial) {
    return to_python(
        graphs::while_loop([&](const Values& values) { return operand_from(condition(to_python(values))); },
                           [&](const Values& values) { return operands_from(body(to_python(values))); },
                           operands_from(initial)));
  });
  module.def("scan", [](nb::handle body, nb::handle initial, nb::handle sequences) {
    const auto trip = [&](const Values& carried, const Values& rows) {
      return operands_from(body(to_python(carried), to_python(rows)));
    };
    return to_python(graphs::scan(trip, operands_from(initial), operands_from(sequences)));
  });
}

}  // namespace

void bind_graph_values(nb::module_& module) {
  const nb::class_<graphs::Attribute> opaque(module, "OpaqueAttribute",
                                             "Something that a file holds and Weir only keeps.");
  bind_value(module);
  bind_variable(module);
  bind_control_flow(module);
  module.def("asarray", [](nb::handle value) { return graphs::settle_literal(operand_from(value)); });
  module.def("apply", &apply_first<nb::tuple>, "op"_a, "inputs"_a, "attributes"_a.none());
  module.def("apply_all", &apply_all, "op"_a, "inputs"_a, "attributes"_a.none(), "name"_a = "",
             "version"_a = 0, "output_count"_a = nb::none());
  module.def("op_signatures", &graphs::op_signatures);
  module.def("register_op", &register_op, "signature"_a, "infer"_a, "kernel"_a, "gradient"_a.none());
}

}  // namespace weir::python
