#pragma once

#include <string_view>
#include <vector>

namespace weir {

/// The instruction sets that kernels are compiled for. The baseline is SSSE3 on x86 and NEON on Arm.
enum class SimdTarget { Baseline, Avx2, Avx512 };

/// "baseline", "avx2" or "avx512".
std::string_view name_of(SimdTarget target);

/// Those that this processor runs, slowest first.
std::vector<SimdTarget> supported_simd_targets();

/// The target of kernels made from now on: the fastest, or at most the one that WEIR_SIMD names.
SimdTarget simd_target();

/// For tests. Kernels and packed weights that were made before must not be mixed with those made after.
void set_simd_target(SimdTarget target);

template <class T>
T for_simd_target(T baseline, T avx2, T avx512) {
  const SimdTarget target = simd_target();
  if (target == SimdTarget::Avx512) return avx512;
  return target == SimdTarget::Avx2 ? avx2 : baseline;
}

}  // namespace weir

/// The address of the current target's copy of a function that hwy/foreach_target.h compiled in the namespace
/// `weir::HWY_NAMESPACE`. A kernel takes it once, when it is constructed.
#if defined(__x86_64__)
#define WEIR_SIMD_FUNCTION(...) \
  ::weir::for_simd_target(&N_SSSE3::__VA_ARGS__, &N_AVX2::__VA_ARGS__, &N_AVX3::__VA_ARGS__)
#else
#define WEIR_SIMD_FUNCTION(...) (&HWY_STATIC_DISPATCH(__VA_ARGS__))
#endif
