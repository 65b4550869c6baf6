#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <string_view>

namespace weir::cli {

/// A hidden file beside `destination` that takes its place on `commit`. If that never happens, even
/// because of Ctrl-C, the hidden file is removed and the destination stays as it was.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& destination);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const std::string& path() const { return *path_; }
  int descriptor() const { return descriptor_; }
  void append(std::string_view bytes);
  void overwrite_start(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path destination_;
  std::list<std::string>::iterator path_;
  int descriptor_ = -1;
};

/// Replaces the file all at once.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace weir::cli
