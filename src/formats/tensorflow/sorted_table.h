#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace weir::tensorflow {

using SortedTable = std::map<std::string, std::string, std::less<>>;

template <class T>
std::string_view bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

/// The checksum of a tensor of strings starts with their lengths.
uint32_t extend_by_length(uint32_t crc, uint64_t length);
/// Checkpoints store a CRC-32C rotated and offset, so that a checksum of checksums stays useful.
uint32_t mask_checksum(uint32_t crc);

/// The entries of a file in LevelDB's table format, with its checksums verified.
SortedTable read_sorted_table(std::string_view file);
std::string write_sorted_table(const SortedTable& entries);

}  // namespace weir::tensorflow
