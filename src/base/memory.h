#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weir {

/// Of every buffer that Weir allocates: a cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Aligned memory with unspecified contents. Throws `Error` past `kMaxTensorBytes` or if there is none.
std::shared_ptr<std::byte> allocate(int64_t bytes);

/// While one lives, its thread keeps a few of the large buffers that it frees, and allocates from those.
/// Otherwise the C library returns them to the system, and each step pays to have the pages mapped again.
class BufferRecycling {
 public:
  BufferRecycling();
  BufferRecycling(const BufferRecycling&) = delete;
  BufferRecycling& operator=(const BufferRecycling&) = delete;
  ~BufferRecycling();
};

}  // namespace weir
