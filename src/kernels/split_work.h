#pragma once

#include <algorithm>
#include <cstdint>

#include "base/workers.h"

namespace weir {

/// Calls `body(first, last)` on ranges that cover `count` items, each of `size` elements. Uses as many
/// threads as that work pays for.
template <class Body>
void split_work(const Workers& workers, int64_t count, int64_t size, const Body& body) {
  constexpr int64_t kElementsOfThread = 32'768;
  const int64_t worthwhile = std::min(count, count * size / kElementsOfThread);
  const int64_t parts = worthwhile > 1 ? std::min<int64_t>(worthwhile, workers.count()) : 1;
  if (parts == 1) return body(0, count);
  workers.run(static_cast<int>(parts),
              [&](int part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace weir
