#include "base/memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace weir {
namespace {

constexpr int64_t kLarge = 1 << 20;

TEST(BufferRecycling, ReusesAFreedBufferOnlyWhereItFits) {
  const BufferRecycling recycling;
  const std::byte* freed = allocate(kLarge).get();
  const auto larger = allocate(kLarge + 1);
  const auto much_smaller = allocate(kLarge / 8);
  const auto fitting = allocate(kLarge - 1);
  EXPECT_NE(larger.get(), freed);
  EXPECT_NE(much_smaller.get(), freed);
  EXPECT_EQ(fitting.get(), freed);
}

TEST(BufferRecycling, LiveBuffersOutlastTheirThreadAndDoNotOverlap) {
  std::vector<std::shared_ptr<std::byte>> kept;
  std::thread([&] {
    const BufferRecycling recycling;
    for (int number = 0; number < 8; ++number) {
      std::fill_n(allocate(kLarge).get(), kLarge, std::byte{0xff});
      std::fill_n(kept.emplace_back(allocate(kLarge)).get(), kLarge, static_cast<std::byte>(number));
    }
  }).join();
  for (size_t number = 0; number < kept.size(); ++number) {
    EXPECT_EQ(std::count(kept[number].get(), kept[number].get() + kLarge, static_cast<std::byte>(number)),
              kLarge);
  }
}

}  // namespace
}  // namespace weir
