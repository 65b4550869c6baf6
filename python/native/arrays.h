#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "weir/tensor.h"

namespace weir::python {

namespace nb = nanobind;

void import_numpy();

/// Turns Python values into tensors, and keeps alive the arrays whose memory those borrow.
class Borrower {
 public:
  /// An array keeps its type and is not copied. Python's own scalars and lists take the type `wanted`.
  Tensor tensor_from(nb::handle value, DType wanted);

 private:
  Tensor borrow(nb::object array);
  Tensor list_from(nb::handle items);

  std::vector<nb::object> arrays_;
};

/// An array that shares memory with nothing else, a list of arrays for a list, or None for a null tensor.
nb::object to_python(Tensor tensor);

}  // namespace weir::python
