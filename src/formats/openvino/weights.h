#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/file.h"

namespace weir::openvino {

/// The `.bin` file. It is read when the first constant needs it, since a model without any has none.
class Weights {
 public:
  explicit Weights(std::string path) : path_(std::move(path)) {}

  /// Integers narrower than a byte become bytes.
  Tensor tensor(std::string_view element_type, const Dims& shape, int64_t offset, int64_t size);

 private:
  std::string path_;
  std::optional<SharedBytes> file_;
};

}  // namespace weir::openvino
