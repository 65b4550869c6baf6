#pragma once

#include <map>
#include <memory>

#include "formats/model_file.h"

namespace weir {

/// A user's graph at one moment. Besides the original's ops, its nodes may have those of Weir's vocabulary,
/// and those of other formats under a prefix such as "onnx.".
class EditedFile : public ModelFile {
 public:
  /// What it was read from. Null if it was built.
  std::shared_ptr<const ModelFile> original;
  /// What variables hold in place of `Variable::initial`. The original's initializers have run.
  std::map<const Variable*, Tensor> values;
};

}  // namespace weir
