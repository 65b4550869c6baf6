#pragma once

#include "formats/model_file.h"
#include "formats/writer.h"

namespace weir {

/// OpenVINO IR, versions 10 and 11: an XML file, with its weights in a `.bin` file beside it.
const Format& openvino_format();
const FormatWriter& openvino_writer();

}  // namespace weir
