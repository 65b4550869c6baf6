#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weir {

/// Of every buffer that Weir allocates: a cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Aligned memory with unspecified contents. Throws `Error` past `kMaxTensorBytes` or if there is none.
std::shared_ptr<std::byte> allocate(int64_t bytes);

}  // namespace weir
