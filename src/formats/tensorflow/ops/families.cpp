#include "formats/tensorflow/ops/families.h"

namespace weir::tensorflow {

const OpTable& op_table() {
  static const OpTable table({
      // State and control flow.
      basic_ops(),
      control_flow_ops(),
      state_ops(),
      tensor_array_ops(),
      tensor_list_ops(),

      // Numbers.
      arithmetic_ops(),
      array_ops(),
      convolution_ops(),
      math_function_ops(),
      normalization_ops(),
      optimizer_ops(),
      pooling_ops(),
      product_ops(),
      recurrent_block_ops(),
      reduction_ops(),
      scatter_ops(),
      search_ops(),
      segment_ops(),
      shape_ops(),
      slice_ops(),

      // Strings, signals and other data.
      audio_ops(),
      diagonal_ops(),
      encoding_ops(),
      example_ops(),
      hashing_ops(),
      image_ops(),
      linalg_ops(),
      quantization_ops(),
      ragged_ops(),
      random_ops(),
      sparse_ops(),
      string_ops(),
      table_ops(),
  });
  return table;
}

}  // namespace weir::tensorflow
