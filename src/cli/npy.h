#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/file.h"
#include "cli/files.h"
#include "weir/tensor.h"

namespace weir::cli {

/// The array in a .npy file of either order and byte order. Text arrives as UTF-8, without trailing NULs.
Tensor parse_npy(const SharedBytes& file);
Tensor read_npy(const std::string& path);

/// Writes an array that grows along its first axis. bfloat16, which NumPy lacks, is stored as float32.
class NpyWriter {
 public:
  explicit NpyWriter(const std::filesystem::path& destination) : file_(destination) {}

  void append(const Tensor& rows);
  /// Completes the file, which is still to be committed.
  PendingFile& finish();

 private:
  PendingFile file_;
  DType dtype_ = DType::Unknown;
  Dims shape_;
  /// Held back until the longest is known.
  std::vector<std::string> strings_;
};

}  // namespace weir::cli
