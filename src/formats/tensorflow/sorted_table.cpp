#include "formats/tensorflow/sorted_table.h"

#include <snappy.h>

#include <bit>
#include <cstring>
#include <limits>

#include "base/check.h"
#include "base/function_ref.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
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

/// No key borrows from the one before, so a search may start at any of them.
class BlockWriter {
 public:
  void add(std::string_view key, std::string_view value) {
    if (!entries_.empty()) starts_ += bytes_of(static_cast<uint32_t>(entries_.size()));
    for (const size_t number : {size_t{0}, key.size(), value.size()}) wire::append_varint(entries_, number);
    entries_.append(key).append(value);
  }
  size_t size() const { return entries_.size(); }

  /// Returns the block's offset and size.
  std::string append_to(std::string& file) const {
    const size_t offset = file.size();
    file.append(entries_).append(starts_) +=
        bytes_of(static_cast<uint32_t>(starts_.size() / sizeof(uint32_t)));
    std::string handle;
    wire::append_varint(handle, offset);
    wire::append_varint(handle, file.size() - offset);
    file += '\0';  // Not compressed.
    file += bytes_of(mask_checksum(crc32c(std::string_view(file).substr(offset))));
    return handle;
  }

 private:
  std::string entries_;
  std::string starts_ = std::string(sizeof(uint32_t), '\0');
};

}  // namespace

uint32_t extend_by_length(uint32_t crc, uint64_t length) {
  const bool is_short = length <= std::numeric_limits<uint32_t>::max();
  return crc32c(bytes_of(length).substr(0, is_short ? sizeof(uint32_t) : sizeof(uint64_t)), crc);
}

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

std::string write_sorted_table(const SortedTable& entries) {
  constexpr size_t kBlockBytes = 1 << 18;
  std::string file;
  BlockWriter index;
  BlockWriter block;
  size_t remaining = entries.size();
  for (const auto& [key, value] : entries) {
    block.add(key, value);
    if (--remaining > 0 && block.size() < kBlockBytes) continue;
    index.add(key, block.append_to(file));
    block = {};
  }
  std::string footer = BlockWriter().append_to(file);
  footer += index.append_to(file);
  footer.resize(kFooterBytes - sizeof(kMagicNumber));
  return file.append(footer).append(bytes_of(kMagicNumber));
}

}  // namespace weir::tensorflow
