#include "transform/rewrite.h"

#include "transform/rewrites/elementwise.h"

namespace weir {

const std::vector<Rewrite>& all_rewrites() {
  static const std::vector<Rewrite> rewrites = {
      {"simplify_arithmetic", Stage::Simplify, rewrites::simplify_arithmetic},
      {"drop_broadcast_operand", Stage::Simplify, rewrites::drop_broadcast_operand},
      {"split_complex_arithmetic", Stage::Simplify, rewrites::split_complex_arithmetic},
      {"recognize_clamp", Stage::Recognize, rewrites::recognize_clamp},
      {"recognize_rectifier", Stage::Recognize, rewrites::recognize_rectifier},
      {"recognize_gated_activation", Stage::Recognize, rewrites::recognize_gated_activation},
      {"center_before_scaling", Stage::Recognize, rewrites::center_before_scaling},
      {"recognize_normalization", Stage::Recognize, rewrites::recognize_normalization},
      {"recognize_softmax", Stage::Recognize, rewrites::recognize_softmax},
      {"recognize_fourier_basis", Stage::Recognize, rewrites::recognize_fourier_basis},
      {"fuse_normalization_affine", Stage::Fuse, rewrites::fuse_normalization_affine},
      {"unroll_pair_sum", Stage::Fuse, rewrites::unroll_pair_sum},
      {"fuse_elementwise", Stage::Group, rewrites::fuse_elementwise, true},
  };
  return rewrites;
}

}  // namespace weir
