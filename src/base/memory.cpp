#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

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

struct Block {
  void* memory = nullptr;
  int64_t capacity = 0;

  std::byte* aligned() const {
    const auto misalignment = static_cast<int64_t>(reinterpret_cast<uintptr_t>(memory) % kAlignment);
    return static_cast<std::byte*>(memory) + (kAlignment - misalignment) % kAlignment;
  }
};

/// One thread's freed blocks, oldest first.
class SpareBlocks {
 public:
  static constexpr int64_t kSmallest = int64_t{32} << 10;
  static constexpr int64_t kMostBytes = int64_t{64} << 20;
  static constexpr size_t kMostBlocks = 16;

  SpareBlocks() { blocks_.reserve(kMostBlocks + 1); }
  SpareBlocks(const SpareBlocks&) = delete;
  SpareBlocks& operator=(const SpareBlocks&) = delete;
  ~SpareBlocks() {
    while (!blocks_.empty()) free_oldest();
  }

  /// The newest that fits without much waste, as it is the likeliest to be in a cache. Null if none does.
  Block take(int64_t bytes) {
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& block) {
      return block.capacity >= bytes && block.capacity / 4 < bytes;
    });
    if (found == blocks_.rend()) return {};
    const Block block = *found;
    blocks_.erase(std::next(found).base());
    bytes_ -= block.capacity;
    return block;
  }

  void keep(const Block& block) {
    blocks_.push_back(block);
    bytes_ += block.capacity;
    while (blocks_.size() > kMostBlocks || bytes_ > kMostBytes) free_oldest();
  }

 private:
  void free_oldest() {
    std::free(blocks_.front().memory);
    bytes_ -= blocks_.front().capacity;
    blocks_.erase(blocks_.begin());
  }

  std::vector<Block> blocks_;
  int64_t bytes_ = 0;
};

thread_local int recycling_scopes = 0;

/// Null if a block of this size is not to be recycled.
SpareBlocks* spare_blocks_for(int64_t bytes) {
  if (bytes < SpareBlocks::kSmallest || bytes > SpareBlocks::kMostBytes || recycling_scopes == 0)
    return nullptr;
  thread_local SpareBlocks spares;
  return &spares;
}

Block obtain(int64_t bytes) {
  if (SpareBlocks* spares = spare_blocks_for(bytes)) {
    if (const Block block = spares->take(bytes); block.memory != nullptr) return block;
  }
  // Aligning by hand keeps small tensors on malloc's fast path, which aligned_alloc leaves.
  const Block block{std::malloc(static_cast<size_t>(bytes + kAlignment)), bytes};
  if (block.memory == nullptr) fail(ErrorCode::ResourceExhausted, "out of memory for {} bytes", bytes);
  map_pages_ahead(block.aligned(), bytes);
  return block;
}

void release(const Block& block) {
  if (SpareBlocks* spares = spare_blocks_for(block.capacity)) {
    spares->keep(block);
  } else {
    std::free(block.memory);
  }
}

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  if (bytes < 0 || bytes > kMaxTensorBytes) {
    fail(ErrorCode::ResourceExhausted, "{} bytes are more than the limit of {} for one tensor", bytes,
         kMaxTensorBytes);
  }
  const Block block = obtain(bytes);
  return {block.aligned(), [block](std::byte* /*data*/) { release(block); }};
}

BufferRecycling::BufferRecycling() { ++recycling_scopes; }

BufferRecycling::~BufferRecycling() { --recycling_scopes; }

}  // namespace weir
