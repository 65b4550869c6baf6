#include "formats/tensorflow/checkpoint_writer.h"

#include "base/check.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "kernels/checksum.h"

namespace weir::tensorflow {

namespace {

using namespace bundle_field;

/// Appends the lengths, a checksum of those, and the bytes. Returns the checksum of it all.
uint32_t append_strings(std::string& data, std::span<const std::string_view> strings) {
  uint32_t crc = 0;
  for (const std::string_view text : strings) {
    wire::append_varint(data, text.size());
    crc = extend_by_length(crc, text.size());
  }
  const size_t start = data.size();
  data += bytes_of(mask_checksum(crc));
  for (const std::string_view text : strings) data += text;
  return crc32c(std::string_view(data).substr(start), crc);
}

}  // namespace

void CheckpointWriter::add(const std::string& key, const Tensor& tensor, int64_t type_number) {
  const Tensor dense = tensor.dense();
  std::string strings;
  std::string_view data(dense.data<char>(), dense.byte_size());
  uint32_t crc = 0;
  if (dense.dtype() == DType::String) {
    crc = append_strings(strings, dense.values<const std::string_view>());
    data = strings;
  } else {
    if (!is_numeric(dense.dtype()))
      unsupported("saving '{}', of type {}, in a checkpoint", key, dense.dtype());
    crc = crc32c(data);
  }
  wire::Writer entry;
  entry.integer(Type, type_number != 0 ? type_number : number_of(dense.dtype()));
  entry.bytes(TensorShape, encode_shape(dense.shape())).integer(Size, std::ssize(data));
  add_stored(key, entry.fixed32(Checksum, mask_checksum(crc)).take(), data);
}

void CheckpointWriter::add_stored(const std::string& key, std::string_view entry, std::string_view data) {
  wire::Writer moved;
  for (wire::Reader in(entry); in.next();) {
    if (in.field() != Shard && in.field() != Offset) moved.encoded(in.encoded());
  }
  if (!data.empty()) moved.integer(Offset, std::ssize(data_));
  check(!key.empty() && entries_.emplace(key, moved.take()).second, "a checkpoint cannot have another '{}'",
        key);
  data_ += data;
}

CheckpointFiles CheckpointWriter::finish() && {
  const std::string producer = wire::Writer().integer(1, 1).take();
  entries_[""] = wire::Writer().integer(ShardCount, 1).bytes(Version, producer).take();
  return {write_sorted_table(entries_), std::move(data_)};
}

}  // namespace weir::tensorflow
