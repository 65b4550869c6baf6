#pragma once

#include <memory>

#include "formats/model_file.h"

namespace weir::openvino {

/// Works out the shapes of the outputs, and of the variables that declare none, since the dimensions on a
/// file's ports may be stale. It refuses a value that does not fit its variable. Other faults are left to the
/// step that needs the layer.
void infer_shapes(const std::shared_ptr<ModelFile>& file);

}  // namespace weir::openvino
