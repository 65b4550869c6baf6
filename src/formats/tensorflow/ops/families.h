#pragma once

#include <span>

#include "transform/op_table.h"

/// TensorFlow's ops, a file a family. Signatures carry TensorFlow's own names and defaults.
namespace weir::tensorflow {

const OpTable& op_table();

// State and control flow.

// Numbers.

// Strings, signals and other data.

}  // namespace weir::tensorflow
