#include "runtime/thread_pool.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/check.h"
#include "runtime/flush_denormals.h"

namespace weir {
namespace {

/// A fork and a join, and no more. Distributions ship pthreadpool only as a shared library, which every host
/// would then load, threads or not.
class ThreadPool final : public Workers {
 public:
  explicit ThreadPool(int threads) {
    try {
      for (int i = 1; i < threads; ++i) threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error& error) {
      stop();
      fail(ErrorCode::ResourceExhausted, "cannot start {} threads: {}", threads, error.what());
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override { stop(); }

  int count() const override { return static_cast<int>(threads_.size()) + 1; }

  void run(int parts, FunctionRef<void(int)> task) const override {
    if (parts <= 1 || is_busy_.exchange(true)) return Workers::run(parts, task);
    task_ = &task;
    unfinished_ = parts;
    unclaimed_ = parts;
    unclaimed_.notify_all();
    work();
    while (unfinished_ > 0) std::this_thread::yield();
    is_busy_ = false;
  }

 private:
  static constexpr int kStop = -1;
  /// Kernels follow each other closely, and waking a thread costs more than most of them.
  static constexpr std::chrono::microseconds kSpin{200};

  void work() const {
    for (int left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(left - 1);
      --unfinished_;
      left = unclaimed_;
    }
  }

  void serve() {
    const FlushDenormals flush;
    while (unclaimed_ != kStop) {
      work();
      const auto deadline = std::chrono::steady_clock::now() + kSpin;
      while (unclaimed_ == 0 && std::chrono::steady_clock::now() < deadline) continue;
      unclaimed_.wait(0);
    }
  }

  void stop() {
    unclaimed_ = kStop;
    unclaimed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  std::vector<std::thread> threads_;
  mutable std::atomic<bool> is_busy_ = false;
  mutable const FunctionRef<void(int)>* task_ = nullptr;
  mutable std::atomic<int> unclaimed_ = 0;
  mutable std::atomic<int> unfinished_ = 0;
};

}  // namespace

std::unique_ptr<Workers> make_workers(int threads) {
  check(threads >= 1 && threads <= kMaxThreads, "threads must be from 1 to {}, but is {}", kMaxThreads,
        threads);
  return threads == 1 ? std::make_unique<Workers>() : std::make_unique<ThreadPool>(threads);
}

}  // namespace weir
