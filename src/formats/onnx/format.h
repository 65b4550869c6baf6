#pragma once

#include "formats/model_file.h"
#include "formats/writer.h"

namespace weir {

const Format& onnx_format();
const FormatWriter& onnx_writer();

}  // namespace weir
