#include "kernels/checksum.h"

#include <random>
#include <string>

#include "kernels/every_target.h"

namespace weir {
namespace {

WEIR_TEST_ON_EVERY_TARGET(Checksum);

TEST_P(Checksum, GivesTheStandardCheckValue) { EXPECT_EQ(crc32c("123456789"), 0xe3069283); }

TEST_P(Checksum, IsTheSameInOnePieceAsByteByByte) {
  std::mt19937 random(1);
  std::string bytes;
  uint32_t running = 0;
  while (bytes.size() < 600) {
    bytes += static_cast<char>(random());
    running = crc32c({&bytes.back(), 1}, running);
    ASSERT_EQ(crc32c(bytes), running) << bytes.size();
    ASSERT_EQ(crc32c(std::string_view(bytes).substr(1), crc32c({bytes.data(), 1})), running) << bytes.size();
  }
}

}  // namespace
}  // namespace weir
