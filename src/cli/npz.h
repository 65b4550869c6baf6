#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cli/npy.h"
#include "weir/model.h"

namespace weir::cli {

/// Every array of a .npz file, compressed or not.
TensorMap read_npz(const std::string& path);

/// Writes arrays that grow along their first axis. They wait on disk, not in memory.
class NpzWriter {
 public:
  explicit NpzWriter(const std::filesystem::path& destination)
      : destination_(destination), file_(destination) {}

  void append(const std::string& name, const Tensor& rows);
  void commit();

 private:
  std::filesystem::path destination_;
  PendingFile file_;
  std::map<std::string, NpyWriter> arrays_;
};

}  // namespace weir::cli
