#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weir/tensor.h"

namespace weir {

/// Bytes, and what keeps them alive.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  static SharedBytes from(std::string bytes);
  /// `part` must lie within `bytes`.
  SharedBytes share(std::string_view part) const { return {part, owner}; }
  /// The bytes as a row-major tensor, which shares them where their alignment allows.
  Tensor as_tensor(DType dtype, const Dims& shape) const;
};

/// A whole file. It is read, not mapped, so that a later change to it cannot reach a running model.
SharedBytes read_file(const std::string& path);
/// `size` bytes from `offset` on, aligned as a tensor's are.
SharedBytes read_file_part(const std::string& path, int64_t offset, int64_t size);

/// ".onnx" for "Model.ONNX".
std::string lower_case_extension(const std::string& path);

/// `relative` joined to `folder`. Refuses a path that leaves the folder, by ".." or by a link.
std::string path_inside(const std::string& folder, std::string_view relative);

}  // namespace weir
