#include "base/file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/check.h"
#include "base/memory.h"

namespace weir {

namespace fs = std::filesystem;

SharedBytes SharedBytes::from(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

Tensor SharedBytes::as_tensor(DType dtype, const Dims& shape) const {
  check(is_numeric(dtype), "raw bytes cannot hold elements of type {}", dtype);
  const auto size = static_cast<int64_t>(element_size(dtype));
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % element_size(dtype) == 0;
  if (dtype != DType::Bool && is_aligned && checked_multiply(shape.product(), size) == std::ssize(bytes)) {
    return Tensor::wrap(dtype, shape, bytes.data(), owner);
  }
  return Tensor::from_bytes(dtype, shape, bytes);
}

SharedBytes read_file(const std::string& path) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) fail(ErrorCode::NotFound, "cannot read '{}': {}", path, error.message());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail(ErrorCode::NotFound, "cannot read '{}': {}", path, std::generic_category().message(errno));
  const auto memory = allocate(static_cast<int64_t>(size));
  if (std::fread(memory.get(), 1, size, file.get()) != size) {
    fail(ErrorCode::DataLoss, "cannot read all {} bytes of '{}'", size, path);
  }
  return {{reinterpret_cast<const char*>(memory.get()), size}, memory};
}

std::string path_inside(const std::string& folder, std::string_view relative) {
  std::error_code error;
  const fs::path root = fs::canonical(folder.empty() ? "." : folder, error);
  const fs::path path = error ? fs::path() : fs::weakly_canonical(root / relative, error);
  if (error) fail(ErrorCode::NotFound, "cannot find '{}' in '{}': {}", relative, folder, error.message());
  check(std::ranges::mismatch(root, path).in1 == root.end(), "'{}' lies outside the model's folder '{}'",
        relative, folder);
  return path;
}

}  // namespace weir
