#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "weir/tensor.h"

namespace weir::openvino {

/// Collects the `.bin` file.
class WeightsWriter {
 public:
  /// Returns the offset. Tensors that share their memory share it in the file too.
  int64_t add(const Tensor& value);

  /// Replaces the XML file at `path` and the `.bin` beside it, so that the two fit together at every moment.
  /// `xml` gives the text with `shift` added to each offset.
  void replace_files(const std::filesystem::path& path, FunctionRef<std::string(int64_t shift)> xml) const;

 private:
  std::vector<Tensor> tensors_;
  std::vector<std::string_view> pieces_;
  std::map<std::pair<const void*, size_t>, int64_t> offsets_;
  int64_t size_ = 0;
};

/// Bytes of 4-bit values, two to a byte.
Tensor pack_nibbles(const Tensor& value);

}  // namespace weir::openvino
