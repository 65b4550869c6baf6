#include "formats/tensorflow/sorted_table.h"

#include <snappy.h>

#include <bit>
#include <cstring>

#include "base/check.h"
#include "base/function_ref.h"
#include "formats/wire.h"
#include "kernels/checksum.h"

namespace weir::tensorflow {

namespace {

constexpr size_t kFooterBytes = 48;
constexpr uint64_t kMagicNumber = 0xdb4775248b80fb57;
/// After each block: how it is compressed, and a checksum.
constexpr size_t kTrailerBytes = 5;
/// A key may repeat the start of the one before it, but a writer starts afresh every few keys.
constexpr size_t kMaxKeyExpansion = 256;

void expect(bool condition, std::string_view problem) {
  if (!condition) fail(ErrorCode::DataLoss, "the table is damaged: {}", problem);
}

template <class T>
T number_at(std::string_view bytes, size_t offset) {
  T value = 0;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

std::string uncompress(std::string_view stored) {
  std::string block;
  // Checking first keeps a false length from being allocated.
  expect(snappy::IsValidCompressedBuffer(stored.data(), stored.size()) &&
             snappy::Uncompress(stored.data(), stored.size(), &block),
         "a block cannot be uncompressed");
  return block;
}

/// The block whose offset and size are at the front of `handle`. No byte of a file is in two blocks, so
/// `unread` bounds the work.
std::string read_block(std::string_view file, std::string_view handle, size_t& unread) {
  enum Compression : uint8_t { None, Snappy };
  const uint64_t offset = wire::take_varint(handle);
  const uint64_t size = wire::take_varint(handle);
  expect(offset <= file.size() && size <= file.size() && size + kTrailerBytes <= file.size() - offset,
         "a block lies outside the file");
  expect(size + kTrailerBytes <= unread, "blocks overlap");
  unread -= size + kTrailerBytes;
  expect(mask_checksum(crc32c(file.substr(offset, size + 1))) == number_at<uint32_t>(file, offset + size + 1),
         "a block does not match its checksum");
  const std::string_view stored = file.substr(offset, size);
  const char compression = file[offset + size];
  expect(compression == None || compression == Snappy, "a block is compressed in an unknown way");
  return compression == Snappy ? uncompress(stored) : std::string(stored);
}

void for_each_entry(std::string_view block, FunctionRef<void(const std::string&, std::string_view)> visit) {
  // The block ends with offsets for binary search, and their count.
  expect(block.size() >= sizeof(uint32_t), "a block is too short");
  const uint64_t tail =
      (uint64_t{number_at<uint32_t>(block, block.size() - sizeof(uint32_t))} + 1) * sizeof(uint32_t);
  expect(tail <= block.size(), "a block is too short");
  block.remove_suffix(tail);

  std::string key;
  while (!block.empty()) {
    const uint64_t shared = wire::take_varint(block);
    const uint64_t added = wire::take_varint(block);
    const uint64_t value_size = wire::take_varint(block);
    expect(shared <= key.size() && added <= block.size() && value_size <= block.size() - added,
           "an entry lies outside its block");
    key.resize(shared);
    key += block.substr(0, added);
    visit(key, block.substr(added, value_size));
    block.remove_prefix(added + value_size);
  }
}

}  // namespace

uint32_t mask_checksum(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

SortedTable read_sorted_table(std::string_view file) {
  expect(file.size() >= kFooterBytes &&
             number_at<uint64_t>(file, file.size() - sizeof(uint64_t)) == kMagicNumber,
         "it is cut short or is of another format");
  std::string_view footer = file.substr(file.size() - kFooterBytes);
  wire::take_varint(footer);  // The offset and size of a block of metadata, which checkpoints leave empty.
  wire::take_varint(footer);

  SortedTable entries;
  size_t unread = file.size();
  size_t key_bytes = 0;
  for_each_entry(
      read_block(file, footer, unread), [&](const std::string& /*last_key*/, std::string_view handle) {
        for_each_entry(read_block(file, handle, unread), [&](const std::string& key, std::string_view value) {
          key_bytes += key.size();
          expect(key_bytes / kMaxKeyExpansion <= file.size(), "the keys are too long");
          entries.emplace_hint(entries.end(), key, value);
        });
      });
  return entries;
}

}  // namespace weir::tensorflow
