#include "realtime/watch.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>

namespace {

/// The exit status of the watched process.
enum Verdict : int { Clean, Allocation, Lock, SystemCall, Unwatched };

bool is_watching = false;

void forbid(Verdict verdict) {
  if (is_watching) _exit(verdict);
}

/// Makes every system call but the last raise SIGSYS.
bool trap_system_calls() {
  auto filter = std::to_array<sock_filter>({
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_exit_group},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_TRAP},
  });
  const sock_fprog program{filter.size(), filter.data()};
  std::signal(SIGSYS, [](int /*signal*/) { _exit(SystemCall); });
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace

// Defines a function of the C library anew, to pass through unless a watch is on.
#define WATCHED(verdict, Result, name, parameters, arguments)                                  \
  extern "C" [[gnu::visibility("default")]] Result name parameters noexcept {                  \
    forbid(verdict);                                                                           \
    static const auto original = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)); \
    return original arguments;                                                                 \
  }

WATCHED(Allocation, void*, malloc, (size_t size), (size))
WATCHED(Allocation, void*, calloc, (size_t count, size_t size), (count, size))
WATCHED(Allocation, void*, realloc, (void* memory, size_t size), (memory, size))
WATCHED(Allocation, void*, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WATCHED(Allocation, int, posix_memalign, (void** memory, size_t alignment, size_t size),
        (memory, alignment, size))
WATCHED(Lock, int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
WATCHED(Lock, int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
WATCHED(Lock, int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))

namespace weir {

std::string real_time_fault(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    if (!trap_system_calls()) _exit(Unwatched);
    is_watching = true;
    work();
    _exit(Clean);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || !WIFEXITED(status)) return "crash";
  constexpr auto kNames =
      std::to_array({"", "allocation", "lock", "system call", "seccomp is not available"});
  return kNames.at(WEXITSTATUS(status));
}

}  // namespace weir
