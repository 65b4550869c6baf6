#include "base/file.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/check.h"
#include "base/memory.h"

namespace weir {

namespace fs = std::filesystem;

namespace {

int64_t size_of_file(const std::string& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) fail(ErrorCode::NotFound, "cannot read '{}': {}", path, error.message());
  return static_cast<int64_t>(size);
}

}  // namespace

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
  SharedBytes file = read_file_part(path, 0, size_of_file(path));
  if (file.bytes.starts_with("version https://git-lfs.")) {
    fail(ErrorCode::DataLoss, "'{}' is a Git LFS pointer, not the file itself: run `git lfs pull`", path);
  }
  return file;
}

SharedBytes read_file_part(const std::string& path, int64_t offset, int64_t size) {
  constexpr int64_t kLargestLfsPointer = 1024;
  const int64_t available = size_of_file(path);
  if (offset < 0 || size < 0 || offset > available - size) {
    if (available < kLargestLfsPointer) read_file(path);  // It explains such a pointer.
    fail(ErrorCode::DataLoss, "'{}' has {} bytes, so it lacks the {} from offset {}", path, available, size,
         offset);
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail(ErrorCode::NotFound, "cannot read '{}': {}", path, std::generic_category().message(errno));
  const auto memory = allocate(size);
  const auto count = static_cast<size_t>(size);
  if (std::fseek(file.get(), offset, SEEK_SET) != 0 ||
      std::fread(memory.get(), 1, count, file.get()) != count) {
    fail(ErrorCode::DataLoss, "cannot read {} bytes of '{}'", size, path);
  }
  return {{reinterpret_cast<const char*>(memory.get()), count}, memory};
}

std::string lower_case_extension(const std::string& path) {
  std::string extension = fs::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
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
