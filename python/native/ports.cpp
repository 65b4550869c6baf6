#include "native/ports.h"

#include <algorithm>

#include "base/check.h"

namespace weir::python {
namespace {

std::vector<nb::str> interned_names(const std::vector<Port>& ports) {
  std::vector<nb::str> names;
  names.reserve(ports.size());
  for (const Port& port : ports) {
    PyObject* name = to_str(port.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    names.push_back(nb::steal<nb::str>(name));
  }
  return names;
}

nb::object shape_to_python(const Shape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list dims;
  for (const int64_t dim : shape.dims()) dims.append(dim == kUnknownDim ? nb::none() : nb::cast(dim));
  return nb::tuple(dims);
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object to_python(const Error& error) {
  return nb::module_::import_("weir._error").attr("Error")(to_str(error.what()), static_cast<int>(error.code()));
}

nb::list describe(const std::vector<Port>& ports) {
  nb::list descriptions;
  for (const Port& port : ports) {
    descriptions.append(
        nb::make_tuple(to_str(port.name), to_str(dtype_name(port.dtype)), shape_to_python(port.shape)));
  }
  return descriptions;
}

NamedModel::NamedModel(Model model)
    : model_(std::move(model)),
      input_names_(interned_names(model_.inputs())),
      output_names_(interned_names(model_.outputs())) {}

std::vector<Tensor> NamedModel::inputs_from(const nb::dict& values, Borrower& borrower) const {
  const std::vector<Port>& ports = model_.inputs();
  if (values.size() != ports.size()) refuse_names(values);
  std::vector<Tensor> inputs;
  inputs.reserve(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const nb::object value = nb::borrow(PyDict_GetItem(values.ptr(), input_names_[i].ptr()));
    if (!value.is_valid()) refuse_names(values);
    try {
      inputs.push_back(borrower.tensor_from(value, ports[i].dtype));
    } catch (const Error& error) {
      throw error.within(format("input '{}'", ports[i].name));
    }
  }
  return inputs;
}

nb::dict NamedModel::outputs_to_python(std::span<Tensor> outputs) const {
  nb::dict results;
  for (size_t i = 0; i < outputs.size(); ++i) results[output_names_[i]] = to_python(std::move(outputs[i]));
  return results;
}

void NamedModel::refuse_names(const nb::dict& values) const {
  std::vector<std::string> inputs;
  for (const Port& port : model_.inputs()) inputs.push_back(format("'{}' {}{}", port.name, port.dtype, port.shape));
  const std::string listing = inputs.empty() ? "the model takes none" : format("the inputs are {}", inputs);
  for (const auto& [key, value] : values) {
    const nb::handle name = key;
    if (std::ranges::none_of(input_names_, [&](const nb::str& known) { return known.equal(name); })) {
      fail("there is no input {}: {}", nb::repr(name).c_str(), listing);
    }
  }
  std::vector<std::string> missing;
  for (const nb::str& name : input_names_) {
    if (!values.contains(name)) missing.emplace_back(nb::repr(name).c_str());
  }
  fail("no value for input {}: {}", missing, listing);
}

}  // namespace weir::python
