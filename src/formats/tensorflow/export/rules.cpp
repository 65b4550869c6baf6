#include "formats/tensorflow/export/rules.h"

#include "ops/elementwise.h"

namespace weir::tensorflow {

const ExportTarget& export_target() {
  static const ExportTarget kTarget{
      .name = "TensorFlow",
      .families = {math_rules(), array_rules(), window_rules(), list_rules(), linalg_rules()},
      .has_complex = true,
      .has_lists = true};
  return kTarget;
}

Expr int32s(Builder& builder, const Dims& values) { return ops::cast(builder.ints(values), DType::Int32); }

}  // namespace weir::tensorflow
