#include "formats/onnx/op_table.h"

namespace weir::onnx {

const OpTable& op_table() {
  static const OpTable kTable({activation_ops(), attention_ops(), control_ops(), convolution_ops(),
                               image_ops(), indexing_ops(), loss_ops(), math_ops(), normalization_ops(),
                               quantization_ops(), random_ops(), recurrent_ops(), reduction_ops(),
                               sampling_ops(), sequence_ops(), shape_ops(), signal_ops(), text_ops()});
  return kTable;
}

}  // namespace weir::onnx
