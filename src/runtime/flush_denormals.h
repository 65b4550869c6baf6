#pragma once

#include <cstdint>

namespace weir {

/// While it lives, the thread treats denormal floats as zero. A recurrence that decays into silence would
/// otherwise slow down many times over.
class FlushDenormals {
 public:
  FlushDenormals() : callers_mode_(mode()) {
    if ((callers_mode_ & kFlush) != kFlush) set_mode(callers_mode_ | kFlush);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() {
    if ((callers_mode_ & kFlush) != kFlush) set_mode(callers_mode_);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlush = 0x8040;  // MXCSR: flush to zero, denormals are zero.
  static uint64_t mode() { return __builtin_ia32_stmxcsr(); }
  static void set_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlush = 1 << 24;  // FPCR.FZ
  static uint64_t mode() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr uint64_t kFlush = 0;
  static uint64_t mode() { return 0; }
  static void set_mode(uint64_t /*mode*/) {}
#endif

  uint64_t callers_mode_;
};

}  // namespace weir
