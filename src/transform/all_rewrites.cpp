#include "transform/rewrite.h"

namespace weir {

const std::vector<Rewrite>& all_rewrites() {
  static const std::vector<Rewrite> rewrites = {};
  return rewrites;
}

}  // namespace weir
