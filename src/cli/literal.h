#pragma once

#include <string>

#include "weir/model.h"

namespace weir::cli {

/// A number, boolean or nested list in JSON, as a tensor of the port's type. For a string port, anything
/// but a list stands for itself. A single value fills the port's shape, with free dimensions of size one.
Tensor parse_literal(const std::string& text, const Port& port);

/// The port's shape with each unknown dimension set to one.
Dims smallest_shape(const Port& port);

}  // namespace weir::cli
