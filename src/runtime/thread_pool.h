#pragma once

#include <memory>

#include "base/workers.h"

namespace weir {

inline constexpr int kMaxThreads = 256;

/// The caller's thread and `threads - 1` others. A caller that finds them busy works alone.
std::unique_ptr<Workers> make_workers(int threads);

}  // namespace weir
