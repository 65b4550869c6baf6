#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "native/arrays.h"
#include "weir/error.h"
#include "weir/model.h"

namespace weir::python {

/// Text from a model file, which need not be valid UTF-8.
nb::str to_str(std::string_view text);

/// A tuple, with None for an unknown dimension or in place of an unknown rank.
nb::object shape_to_python(const Shape& shape);

/// A `weir.Error`.
nb::object to_python(const Error& error);

/// A list of (name, dtype, shape).
nb::list describe(const std::vector<Port>& ports);

/// A model with its ports' names as Python strings, which makes a dict quick to read and to fill.
class NamedModel {
 public:
  explicit NamedModel(Model model);

  const Model& model() const { return model_; }
  /// In the order of the model's inputs.
  std::vector<Tensor> inputs_from(const nb::dict& values, Borrower& borrower) const;
  nb::dict outputs_to_python(std::span<Tensor> outputs) const;

 private:
  size_t input_index(nb::handle name) const;

  Model model_;
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;
};

}  // namespace weir::python
