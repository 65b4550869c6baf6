#include "base/replace.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "base/check.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

void check_call(bool succeeded, const fs::path& path) {
  if (succeeded) return;
  const std::error_code error(errno, std::generic_category());
  fail(ErrorCode::FailedPrecondition, "cannot write '{}': {}", path.string(), error.message());
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags) : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

/// A hidden name beside a file or folder. Whatever has that name in the end is deleted.
struct Draft {
  explicit Draft(const fs::path& given) {
    std::error_code error;
    target = fs::weakly_canonical(fs::absolute(given), error);
    check(!error, "cannot write '{}': {}", given.string(), error.message());
    if (!target.has_filename()) target = target.parent_path();
    path = target.parent_path() / format(".weir-draft-{}", std::random_device()());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  /// Takes the target's place, and its permissions.
  void publish() const {
    struct stat old{};
    const bool exists = stat(target.c_str(), &old) == 0;
    if (exists) check_call(chmod(path.c_str(), old.st_mode & ACCESSPERMS) == 0, target);
    std::error_code ignored;
    const bool swaps = exists && S_ISDIR(old.st_mode) && fs::is_directory(path, ignored);
    check_call(renameat2(AT_FDCWD, path.c_str(), AT_FDCWD, target.c_str(), swaps ? RENAME_EXCHANGE : 0) == 0,
               target);
    fsync(Descriptor(target.parent_path(), O_RDONLY).number());
  }

  fs::path target;
  fs::path path;
};

}  // namespace

void replace_file(const fs::path& path, std::span<const std::string_view> pieces) {
  const Draft draft(path);
  std::error_code ignored;
  check(!fs::exists(draft.target, ignored) || fs::is_regular_file(draft.target, ignored),
        "cannot write '{}': it exists and is not a file", path.string());
  const Descriptor file(draft.path, O_WRONLY | O_CREAT | O_EXCL);
  check_call(file.number() >= 0, path);
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(file.number(), piece.data(), piece.size());
      check_call(written >= 0 || errno == EINTR, path);
      if (written > 0) piece.remove_prefix(written);
    }
  }
  check_call(fsync(file.number()) == 0, path);
  draft.publish();
}

void replace_folder(const fs::path& path, FunctionRef<void(const fs::path&)> fill) {
  const Draft draft(path);
  check_call(mkdir(draft.path.c_str(), 0777) == 0, path);
  fill(draft.path);
  draft.publish();
}

}  // namespace weir
