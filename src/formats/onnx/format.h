#pragma once

#include "formats/model_file.h"

namespace weir {

const Format& onnx_format();

}  // namespace weir
