#include "base/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "base/check.h"
#include "weir/tensor.h"

namespace weir {
namespace {

/// One call that maps all pages costs a fraction of a fault for each. A kernel without it faults as usual.
void map_pages_ahead([[maybe_unused]] std::byte* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_POPULATE_WRITE
  constexpr int64_t kPage = 4096;
  constexpr int64_t kWorthwhile = 32 * kPage;
  if (bytes < kWorthwhile) return;
  const auto into_page = static_cast<int64_t>(reinterpret_cast<uintptr_t>(data) % kPage);
  unsigned char is_mapped = 0;
  std::byte* first_page = data - into_page;
  if (mincore(first_page + bytes / 2 / kPage * kPage, kPage, &is_mapped) == 0 && (is_mapped & 1) != 0) return;
  madvise(first_page, static_cast<size_t>(bytes + into_page), MADV_POPULATE_WRITE);
#endif
}

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  if (bytes < 0 || bytes > kMaxTensorBytes) {
    fail(ErrorCode::ResourceExhausted, "{} bytes are more than the limit of {} for one tensor", bytes,
         kMaxTensorBytes);
  }
  // Aligning by hand keeps small tensors on malloc's fast path, which aligned_alloc leaves.
  auto space = static_cast<size_t>(bytes + kAlignment);
  void* const block = std::malloc(space);
  if (block == nullptr) fail(ErrorCode::ResourceExhausted, "out of memory for {} bytes", bytes);
  void* aligned = block;
  auto* data = static_cast<std::byte*>(std::align(kAlignment, static_cast<size_t>(bytes), aligned, space));
  map_pages_ahead(data, bytes);
  return {data, [block](std::byte* /*data*/) { std::free(block); }};
}

}  // namespace weir
