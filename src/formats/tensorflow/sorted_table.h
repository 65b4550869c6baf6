#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace weir::tensorflow {

using SortedTable = std::map<std::string, std::string, std::less<>>;

/// Checkpoints store a CRC-32C rotated and offset, so that a checksum of checksums stays useful.
uint32_t mask_checksum(uint32_t crc);

/// The entries of a file in LevelDB's table format, with its checksums verified.
SortedTable read_sorted_table(std::string_view file);

}  // namespace weir::tensorflow
