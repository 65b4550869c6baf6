#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "ops/primitive.h"

namespace weir {

/// Keeps one copy of each packed weight, however many plans use it. Safe on any thread.
class PackCache {
 public:
  std::shared_ptr<const void> pack(const Tensor& source, std::string_view tag, int64_t bytes,
                                   const Packer& packer);
  /// A dense constant with the same contents, which other plans may hold already.
  Tensor share(const Tensor& constant);

 private:
  struct BySource {
    std::weak_ptr<const void> source;
    Layout layout;
    std::string tag;
    std::shared_ptr<const void> packed;
  };
  struct ByContent {
    const void* data;
    std::weak_ptr<const void> owner;
  };

  /// Plans fold their constants separately, so equal weights are found by content.
  std::shared_ptr<const void> intern(std::shared_ptr<const void> bytes, size_t size);

  std::mutex mutex_;
  std::multimap<const void*, BySource> by_source_;
  std::multimap<size_t, ByContent> by_size_;
  size_t next_sweep_ = 0;
};

}  // namespace weir
