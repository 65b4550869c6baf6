#include "kernels/every_target.h"

namespace weir {
namespace {

WEIR_TEST_ON_EVERY_TARGET(Target);

TEST_P(Target, ChoosesItsOwnAlternative) {
  EXPECT_EQ(for_simd_target(SimdTarget::Baseline, SimdTarget::Avx2, SimdTarget::Avx512), GetParam());
}

}  // namespace
}  // namespace weir
