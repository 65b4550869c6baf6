#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace weir::tensorflow {

/// Checkpoints store a CRC-32C rotated and offset, so that a checksum of checksums stays useful.
uint32_t mask_checksum(uint32_t crc);

/// The entries of a file in LevelDB's table format, with its checksums verified. Values point into `file`.
std::map<std::string, std::string_view, std::less<>> read_sorted_table(std::string_view file);

}  // namespace weir::tensorflow
