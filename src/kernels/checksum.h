#pragma once

#include <cstdint>
#include <string_view>

namespace weir {

/// The CRC-32C (Castagnoli) of `bytes`, following bytes whose checksum was `before`.
uint32_t crc32c(std::string_view bytes, uint32_t before = 0);

}  // namespace weir
