#include "transform/rewrite.h"

#include "transform/rewrites/dense.h"
#include "transform/rewrites/elementwise.h"
#include "transform/rewrites/loops.h"
#include "transform/rewrites/movement.h"

namespace weir {

const std::vector<Rewrite>& all_rewrites() {
  constexpr bool kReadsFormulas = true;
  static const std::vector<Rewrite> rewrites = {
      {"drop_custom_gradient", Stage::Simplify, rewrites::drop_custom_gradient},
      {"simplify_again", Stage::Simplify, rewrites::simplify_again},
      {"reshape_before_transpose", Stage::Simplify, rewrites::reshape_before_transpose},
      {"sink_transpose", Stage::Simplify, rewrites::sink_transpose},
      {"sink_reshape", Stage::Simplify, rewrites::sink_reshape},
      {"slice_of_concat", Stage::Simplify, rewrites::slice_of_concat},
      {"slice_before_reshape", Stage::Simplify, rewrites::slice_before_reshape},
      {"merge_concat_parts", Stage::Simplify, rewrites::merge_concat_parts},
      {"gather_as_windows", Stage::Simplify, rewrites::gather_as_windows},
      {"scatter_as_concat", Stage::Simplify, rewrites::scatter_as_concat},
      {"simplify_arithmetic", Stage::Simplify, rewrites::simplify_arithmetic, false, kReadsFormulas},
      {"drop_broadcast_operand", Stage::Simplify, rewrites::drop_broadcast_operand, false, kReadsFormulas},
      {"split_complex_arithmetic", Stage::Simplify, rewrites::split_complex_arithmetic},
      {"fold_padding", Stage::Simplify, rewrites::fold_padding},
      {"untranspose_convolution", Stage::Simplify, rewrites::untranspose_convolution},
      {"pointwise_as_product", Stage::Simplify, rewrites::pointwise_as_product},
      {"repeat_depthwise_channels", Stage::Simplify, rewrites::repeat_depthwise_channels},
      {"upsample_by_channels", Stage::Simplify, rewrites::upsample_by_channels},
      {"push_slice_into_linear", Stage::Simplify, rewrites::push_slice_into_linear},
      {"put_weights_on_the_right", Stage::Simplify, rewrites::put_weights_on_the_right},
      {"one_hot_product_as_gather", Stage::Simplify, rewrites::one_hot_product_as_gather},
      {"count_loop", Stage::Simplify, rewrites::count_loop},
      {"sum_of_products", Stage::Simplify, rewrites::sum_of_products},
      {"lift_from_loop", Stage::Recognize, rewrites::lift_from_loop},
      {"loop_as_recurrence", Stage::Recognize, rewrites::loop_as_recurrence},
      {"recognize_clamp", Stage::Recognize, rewrites::recognize_clamp, false, kReadsFormulas},
      {"recognize_rectifier", Stage::Recognize, rewrites::recognize_rectifier},
      {"recognize_gated_activation", Stage::Recognize, rewrites::recognize_gated_activation},
      {"center_before_scaling", Stage::Recognize, rewrites::center_before_scaling, false, kReadsFormulas},
      {"recognize_normalization", Stage::Recognize, rewrites::recognize_normalization, false, kReadsFormulas},
      {"recognize_softmax", Stage::Recognize, rewrites::recognize_softmax, false, kReadsFormulas},
      {"recognize_attention", Stage::Recognize, rewrites::recognize_attention, false, kReadsFormulas},
      {"recognize_fourier_basis", Stage::Recognize, rewrites::recognize_fourier_basis},
      {"recognize_lstm_cell", Stage::Recognize, rewrites::recognize_lstm_cell},
      {"recognize_gru_cell", Stage::Recognize, rewrites::recognize_gru_cell},
      {"fuse_column_constant", Stage::Fuse, rewrites::fuse_column_constant},
      {"fuse_input_scale", Stage::Fuse, rewrites::fuse_input_scale},
      {"fuse_addend", Stage::Fuse, rewrites::fuse_addend},
      {"fuse_activation", Stage::Fuse, rewrites::fuse_activation},
      {"merge_linear_siblings", Stage::Fuse, rewrites::merge_linear_siblings, true},
      {"merge_small_recurrences", Stage::Fuse, rewrites::merge_small_recurrences, true},
      {"fuse_normalization_affine", Stage::Fuse, rewrites::fuse_normalization_affine},
      {"unroll_pair_sum", Stage::Fuse, rewrites::unroll_pair_sum},
      {"allow_winograd", Stage::Group, rewrites::allow_winograd},
      {"fuse_elementwise", Stage::Group, rewrites::fuse_elementwise, true},
  };
  return rewrites;
}

}  // namespace weir
