#pragma once

#include <nanobind/nanobind.h>

#include "native/arrays.h"
#include "weir/graph.h"

/// Python's values as operands, types and attributes of ops, and back.
namespace weir::python {

/// A `Value`, a variable's value, an array, or Python's own numbers as a literal. None is a null value. With
/// no `borrower`, an array is copied.
graphs::Value operand_from(nb::handle object, Borrower* borrower = nullptr);
graphs::Values operands_from(nb::handle sequence, Borrower* borrower = nullptr);
/// A copy of an array or an eager value, with Python's own numbers as `wanted`.
Tensor tensor_from(nb::handle object, DType wanted);
/// None for a null value.
nb::object to_python(graphs::Value value);
nb::list to_python(const graphs::Values& values);
/// A new array, which is column-major if the tensor is.
nb::object to_numpy(const Tensor& tensor);

/// From one of Weir's names, or anything that NumPy takes for a type.
DType dtype_from(nb::handle object);
/// None stands for an unknown dimension or rank.
Shape shape_from(nb::handle object);
/// From (dtype, shape).
graphs::Type type_from(nb::handle object);
nb::tuple to_python(const graphs::Type& type);

graphs::Attribute attribute_from(nb::handle object);
/// From a dict, or None.
graphs::Attributes attributes_from(nb::handle object);
nb::object to_python(const graphs::Attribute& attribute);
nb::dict to_python(const graphs::Attributes& attributes);

/// `options` are the fields of `VariableOptions`.
graphs::Variable make_variable(nb::handle initial, nb::handle dtype, nb::handle shape,
                               const nb::kwargs& options);

/// A context manager.
struct ScopeManager {
  std::function<graphs::Scope()> enter;
  std::shared_ptr<graphs::Scope> entered;
};

}  // namespace weir::python
