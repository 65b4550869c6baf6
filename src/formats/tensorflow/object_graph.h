#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "transform/lowering.h"

/// What a MetaGraph says of training. Each function takes any file, edited or not.
namespace weir::tensorflow {

/// The objects that a SavedConcreteFunction takes as its last inputs.
std::vector<int64_t> captured_objects(std::string_view function);

/// The ids of the variables that are marked as not trainable.
std::set<std::string> frozen_variables(const Dialect& dialect);

/// The function behind a `tf.custom_gradient`. It takes a gradient for each value of the IdentityN.
struct SavedGradient {
  std::string function;
  /// Which of those values it takes after that.
  std::vector<size_t> captures;
  /// For each value, whether the function gives its gradient.
  std::vector<bool> gives;
};

/// `type` is the IdentityN's attribute "_gradient_op_type". Throws unless the file has a usable function.
SavedGradient saved_gradient(const Dialect& dialect, const std::string& type);

}  // namespace weir::tensorflow
