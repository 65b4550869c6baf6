#include "formats/tensorflow/ops/families.h"

namespace weir::tensorflow {

const OpTable& op_table() {
  static const OpTable table({
      // State and control flow.

      // Numbers.

      // Strings, signals and other data.
  });
  return table;
}

}  // namespace weir::tensorflow
