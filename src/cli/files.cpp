#include "cli/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <random>

#include "base/check.h"

namespace weir::cli {
namespace {

std::list<std::string> pending_paths;

void remove_pending_and_stop(int signal) {
  for (const std::string& path : pending_paths) unlink(path.c_str());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// Keeps the signal handler away while the list of paths changes.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

PendingFile::PendingFile(const std::filesystem::path& destination)
    : destination_(std::filesystem::weakly_canonical(destination)) {
  check(!exists(destination_) || is_regular_file(destination_), "cannot write '{}': it is not a regular file",
        destination.string());
  const std::string path = destination_.parent_path() / format(".weir-{}.part", std::random_device()());
  const SignalsHeld held;
  descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno();
  path_ = pending_paths.insert(pending_paths.end(), path);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    if (std::signal(signal, remove_pending_and_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

PendingFile::~PendingFile() {
  const SignalsHeld held;
  close(descriptor_);
  unlink(path().c_str());
  pending_paths.erase(path_);
}

void PendingFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) fail_with_errno();
    bytes.remove_prefix(written);
  }
}

void PendingFile::overwrite_start(std::string_view bytes) {
  if (pwrite(descriptor_, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) fail_with_errno();
}

void PendingFile::commit() {
  if (std::rename(path().c_str(), destination_.c_str()) != 0) fail_with_errno();
}

void PendingFile::fail_with_errno() const {
  const std::string cause = std::generic_category().message(errno);
  fail("cannot write '{}': {}", destination_.string(), cause);
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  PendingFile file(path);
  file.append(bytes);
  file.commit();
}

}  // namespace weir::cli
