#include "native/graph_conversions.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "base/check.h"
#include "native/ports.h"
#include "weir/ops.h"

namespace weir::python {
namespace {

using graphs::Attribute;
using graphs::Value;

constexpr int kMaxNesting = 32;

bool is_sequence(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_CheckExact(object.ptr()); }

bool is_operand(nb::handle object) {
  return nb::isinstance<Value>(object) || nb::isinstance<graphs::Variable>(object);
}

nb::object function_name_class() { return nb::module_::import_("weir._graphs").attr("FunctionName"); }

nb::object text_to_python(const std::string& text) {
  if (PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr))
    return nb::steal(decoded);
  PyErr_Clear();
  return nb::bytes(text.data(), text.size());
}

Attribute nested_attribute_from(nb::handle object, int depth) {
  check(depth < kMaxNesting, "an attribute nests more than {} deep", kMaxNesting);
  PyObject* const raw = object.ptr();
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (int64_t number = 0; PyLong_Check(raw)) {
    check(nb::try_cast(object, number), "an integer is too large for an attribute");
    return number;
  }
  if (PyFloat_Check(raw)) return nb::cast<double>(object);
  if (PyUnicode_Check(raw)) return nb::cast<std::string>(object);
  if (PyBytes_Check(raw)) return std::string(PyBytes_AS_STRING(raw), PyBytes_GET_SIZE(raw));
  if (is_sequence(object)) {
    std::vector<Attribute> elements;
    for (const nb::handle element : object) elements.push_back(nested_attribute_from(element, depth + 1));
    return elements;
  }
  if (nb::isinstance<Attribute>(object)) return nb::cast<Attribute>(object);
  if (nb::isinstance<graphs::Graph>(object)) return nb::cast<graphs::Graph>(object);
  if (nb::isinstance(object, function_name_class()))
    return graphs::FunctionName{nb::cast<std::string>(object[0]), attributes_from(object[1])};
  const nb::module_ numpy = nb::module_::import_("numpy");
  if (PyType_Check(raw) || nb::isinstance(object, numpy.attr("dtype"))) return dtype_from(object);
  if (nb::isinstance(object, numpy.attr("generic")))
    return nested_attribute_from(object.attr("item")(), depth + 1);
  return tensor_from(object, DType::Unknown);
}

graphs::Aggregation aggregation_from(nb::handle object) {
  const nb::object choice = nb::module_::import_("weir._graphs").attr("AGGREGATIONS");
  check(PySequence_Contains(choice.ptr(), object.ptr()) == 1, "aggregation must be one of {}",
        nb::str(choice).c_str());
  return static_cast<graphs::Aggregation>(nb::cast<int>(choice.attr("index")(object)));
}

}  // namespace

Value operand_from(nb::handle object, Borrower* borrower) {
  if (nb::isinstance<Value>(object)) return nb::cast<const Value&>(object);
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (object.is_none()) return {};
  if (nb::isinstance<graphs::Variable>(object)) return nb::cast<const graphs::Variable&>(object).read();
  const bool is_listed = is_sequence(object);
  if (is_listed && nb::len(object) == 0) return Dims{};
  if (is_listed) {
    for (const nb::handle element : object) {
      if (is_operand(element)) return graphs::stack(operands_from(object));
    }
  }
  Borrower own;
  Tensor tensor = (borrower != nullptr ? *borrower : own).tensor_from(object, DType::Unknown);
  if (borrower == nullptr) tensor = tensor.owned();
  const DType dtype = tensor.dtype();
  const bool is_plain = is_listed || PyLong_Check(object.ptr()) || PyComplex_CheckExact(object.ptr());
  const bool is_literal = is_plain && (dtype == DType::Bool || dtype == DType::Int64 ||
                                       dtype == DType::Float64 || dtype == DType::Complex128);
  return is_literal ? Value::literal(std::move(tensor)) : Value(std::move(tensor));
}

graphs::Values operands_from(nb::handle sequence, Borrower* borrower) {
  graphs::Values values;
  values.reserve(nb::len_hint(sequence));
  for (const nb::handle object : sequence) values.push_back(operand_from(object, borrower));
  return values;
}

Tensor tensor_from(nb::handle object, DType wanted) {
  if (is_operand(object)) return operand_from(object).tensor();
  return Borrower().tensor_from(object, wanted).owned();
}

nb::object to_python(Value value) { return value.is_null() ? nb::none() : nb::cast(std::move(value)); }

nb::list to_python(const graphs::Values& values) {
  nb::list list;
  for (const Value& value : values) list.append(to_python(value));
  return list;
}

nb::object to_numpy(const Tensor& tensor) {
  if (!tensor || tensor.is_dense()) return to_python(tensor);
  Dims axes = Dims::iota(tensor.rank());
  std::ranges::reverse(axes);
  const Tensor transposed = tensor.view(tensor.shape().pick(axes), tensor.strides().pick(axes));
  return transposed.is_dense() ? to_python(transposed).attr("T") : to_python(tensor);
}

DType dtype_from(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) {
    if (const auto dtype = dtype_from_name(nb::cast<std::string>(object))) return *dtype;
  }
  check(!object.is_none(), "expected an element type, not None");
  return tensor_from(nb::module_::import_("numpy").attr("empty")(0, object), DType::Unknown).dtype();
}

Shape shape_from(nb::handle object) {
  if (object.is_none()) return {};
  Dims dims;
  for (const nb::handle dim : object) {
    int64_t size = kUnknownDim;
    check(dim.is_none() || (nb::try_cast(dim, size) && size >= kUnknownDim), "a dimension cannot be {}",
          nb::repr(dim).c_str());
    dims.push_back(size);
  }
  return dims;
}

graphs::Type type_from(nb::handle object) { return {dtype_from(object[0]), shape_from(object[1])}; }

nb::tuple to_python(const graphs::Type& type) {
  return nb::make_tuple(to_string(type.dtype), shape_to_python(type.shape));
}

Attribute attribute_from(nb::handle object) { return nested_attribute_from(object, 0); }

graphs::Attributes attributes_from(nb::handle object) {
  graphs::Attributes attributes;
  if (object.is_none()) return attributes;
  for (const nb::handle item : object.attr("items")())
    attributes.emplace(nb::cast<std::string>(item[0]), attribute_from(item[1]));
  return attributes;
}

nb::object to_python(const Attribute& attribute) {
  switch (attribute.kind()) {
    case Attribute::Kind::None:
      return nb::none();
    case Attribute::Kind::Int:
      return nb::int_(attribute.as<int64_t>());
    case Attribute::Kind::Float:
      return nb::float_(attribute.as<double>());
    case Attribute::Kind::Bool:
      return nb::bool_(attribute.as<bool>());
    case Attribute::Kind::String:
      return text_to_python(attribute.as<std::string>());
    case Attribute::Kind::Type:
      return to_str(dtype_name(attribute.as<DType>()));
    case Attribute::Kind::Shape:
      return shape_to_python(attribute.as<Shape>());
    case Attribute::Kind::Tensor:
      return to_python(attribute.as<Tensor>());
    case Attribute::Kind::Function: {
      const auto function = attribute.as<graphs::FunctionName>();
      return function_name_class()(to_str(function.name), to_python(function.attributes));
    }
    case Attribute::Kind::Graph:
      return nb::cast(attribute.as<graphs::Graph>());
    case Attribute::Kind::List: {
      nb::list elements;
      for (const Attribute& element : attribute.as<std::vector<Attribute>>())
        elements.append(to_python(element));
      return elements;
    }
    case Attribute::Kind::Opaque:
      break;
  }
  return nb::cast(attribute);
}

nb::dict to_python(const graphs::Attributes& attributes) {
  nb::dict dict;
  for (const auto& [name, value] : attributes) dict[to_str(name)] = to_python(value);
  return dict;
}

graphs::Variable make_variable(nb::handle initial, nb::handle dtype, nb::handle shape,
                               const nb::kwargs& options) {
  graphs::VariableOptions chosen;
  for (const auto [key, value] : options) {
    const auto name = nb::cast<std::string>(key);
    if (value.is_none()) continue;
    if (name == "name") {
      chosen.name = nb::cast<std::string>(value);
    } else if (name == "trainable") {
      chosen.trainable = nb::cast<bool>(value);
    } else if (name == "aggregation") {
      chosen.aggregation = aggregation_from(value);
    } else if (name == "caching_device") {
      chosen.caching_device = nb::cast<std::string>(value);
    } else if (name == "element_type") {
      chosen.element_type = type_from(value);
    } else {
      throw nb::type_error(format("a variable has no option '{}'", name).c_str());
    }
  }
  if (initial.is_none()) {
    check(!dtype.is_none(), "a variable needs an initial value or a dtype");
    return {dtype_from(dtype), shape_from(shape), chosen};
  }
  if (!shape.is_none()) chosen.shape = shape_from(shape);
  if (dtype.is_none()) return graphs::Variable(operand_from(initial), chosen);
  const Value value = is_operand(initial) ? operand_from(initial) : tensor_from(initial, dtype_from(dtype));
  return graphs::Variable(
      value.dtype() == dtype_from(dtype) ? value : graphs::astype(value, dtype_from(dtype)), chosen);
}

}  // namespace weir::python
