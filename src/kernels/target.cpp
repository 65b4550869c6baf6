#include "kernels/target.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "base/check.h"

namespace weir {
namespace {

constexpr std::array kTargets = {SimdTarget::Baseline, SimdTarget::Avx2, SimdTarget::Avx512};

SimdTarget fastest_target() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return SimdTarget::Baseline;
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? SimdTarget::Avx512 : SimdTarget::Avx2;
#else
  return SimdTarget::Baseline;
#endif
}

SimdTarget default_target() {
  const char* wanted = std::getenv("WEIR_SIMD");
  if (wanted == nullptr || *wanted == '\0') return fastest_target();
  for (const SimdTarget target : kTargets) {
    if (name_of(target) == wanted) return std::min(target, fastest_target());
  }
  fail("WEIR_SIMD is '{}', expected baseline, avx2 or avx512", std::string_view(wanted));
}

std::atomic<SimdTarget>& current_target() {
  static std::atomic<SimdTarget> target = default_target();
  return target;
}

}  // namespace

std::string_view name_of(SimdTarget target) {
  constexpr std::array<std::string_view, kTargets.size()> kNames = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<size_t>(target)];
}

std::vector<SimdTarget> supported_simd_targets() {
  return {kTargets.begin(), std::ranges::find(kTargets, fastest_target()) + 1};
}

SimdTarget simd_target() { return current_target().load(std::memory_order_relaxed); }

void set_simd_target(SimdTarget target) {
  check(target <= fastest_target(), "this processor does not run {}", name_of(target));
  current_target() = target;
}

}  // namespace weir
