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

}  // namespace

nb::object shape_to_python(const Shape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list dims;
  for (const int64_t dim : shape.dims()) dims.append(dim == kUnknownDim ? nb::none() : nb::cast(dim));
  return nb::tuple(dims);
}

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object to_python(const Error& error) {
  return nb::module_::import_("weir._error")
      .attr("Error")(to_str(error.what()), static_cast<int>(error.code()));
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

size_t NamedModel::input_index(nb::handle name) const {
  const auto same = std::ranges::find(input_names_, name.ptr(), &nb::str::ptr);
  if (same != input_names_.end()) return same - input_names_.begin();
  return model_.input_index(nb::str(name).c_str());
}

std::vector<Tensor> NamedModel::inputs_from(const nb::dict& values, Borrower& borrower) const {
  const std::vector<Port>& ports = model_.inputs();
  std::vector<Tensor> inputs(ports.size());
  for (const auto& [name, value] : values) {
    const size_t index = input_index(name);
    check(!inputs[index], "input '{}' is given twice", ports[index].name);
    try {
      inputs[index] = borrower.tensor_from(nb::borrow(value), ports[index].dtype);
    } catch (const Error& error) {
      throw error.within(format("input '{}'", ports[index].name));
    }
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    check(static_cast<bool>(inputs[i]), "input '{}' is missing: it must be {}{}", ports[i].name,
          ports[i].dtype, ports[i].shape);
  }
  return inputs;
}

nb::dict NamedModel::outputs_to_python(std::span<Tensor> outputs) const {
  nb::dict results;
  for (size_t i = 0; i < outputs.size(); ++i) results[output_names_[i]] = to_python(std::move(outputs[i]));
  return results;
}

}  // namespace weir::python
