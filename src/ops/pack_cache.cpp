#include "ops/pack_cache.h"

#include <cstring>

#include "base/memory.h"

namespace weir {
namespace {

/// Smaller constants are not worth sharing, and there are too many of them to compare.
constexpr size_t kSharedBytes = 4096;

}  // namespace

std::shared_ptr<const void> PackCache::pack(const Tensor& source, std::string_view tag, int64_t bytes,
                                            const Packer& packer) {
  const Layout layout{source.shape(), source.strides()};
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = by_source_.equal_range(source.data()); entry != end; ++entry) {
    const BySource& known = entry->second;
    if (!known.source.expired() && known.tag == tag && known.layout == layout) return known.packed;
  }
  const auto memory = allocate(bytes);
  std::memset(memory.get(), 0, bytes);  // Gaps that the packer skips must compare equal.
  packer(source.data(), memory.get());
  auto packed = intern(memory, bytes);
  if (by_source_.size() >= next_sweep_) {
    std::erase_if(by_source_, [](const auto& entry) { return entry.second.source.expired(); });
    std::erase_if(by_size_, [](const auto& entry) { return entry.second.owner.expired(); });
    next_sweep_ = 2 * by_source_.size() + 64;
  }
  by_source_.emplace(source.data(), BySource{source.owner(), layout, std::string(tag), packed});
  return packed;
}

Tensor PackCache::share(const Tensor& constant) {
  if (!is_numeric(constant.dtype()) || constant.byte_size() < kSharedBytes) return constant;
  const std::scoped_lock lock(mutex_);
  const auto bytes = intern({constant.owner(), constant.data()}, constant.byte_size());
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.get()) % element_size(constant.dtype()) == 0;
  return is_aligned ? Tensor::wrap(constant.dtype(), constant.shape(), bytes.get(), bytes) : constant;
}

std::shared_ptr<const void> PackCache::intern(std::shared_ptr<const void> bytes, size_t size) {
  if (size < kSharedBytes) return bytes;
  const auto misalignment = [](const void* data) { return reinterpret_cast<uintptr_t>(data) % kAlignment; };
  for (auto [entry, end] = by_size_.equal_range(size); entry != end; ++entry) {
    const void* data = entry->second.data;
    const auto owner = entry->second.owner.lock();
    if (!owner || (misalignment(data) != 0 && misalignment(bytes.get()) == 0)) continue;
    if (data == bytes.get() || std::memcmp(data, bytes.get(), size) == 0) return {owner, data};
  }
  by_size_.emplace(size, ByContent{bytes.get(), bytes});
  return bytes;
}

}  // namespace weir
