#include "formats/tensorflow/checkpoint.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/check.h"
#include "base/file.h"
#include "base/layout.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "kernels/checksum.h"

namespace weir::tensorflow {

namespace {

using namespace bundle_field;

/// The length of a slice that takes a whole axis.
constexpr int64_t kWholeAxis = -1;

void verify(uint32_t crc, uint32_t stored) {
  if (mask_checksum(crc) != stored) fail(ErrorCode::DataLoss, "the data does not match its checksum");
}

/// Strings are stored as their lengths, a checksum of those, and their bytes.
Tensor decode_strings(std::string_view bytes, const Dims& shape, uint32_t checksum) {
  std::vector<uint64_t> lengths;
  uint32_t crc = 0;
  for (int64_t remaining = shape.product(); remaining > 0; --remaining) {
    crc = extend_by_length(crc, lengths.emplace_back(wire::take_varint(bytes)));
  }
  verify(crc32c(bytes, crc), checksum);
  bytes.remove_prefix(std::min(bytes.size(), sizeof(uint32_t)));
  std::vector<std::string_view> strings;
  for (const uint64_t length : lengths) {
    check(length <= bytes.size(), "a string of {} bytes runs past the end of its tensor", length);
    strings.push_back(bytes.substr(0, length));
    bytes.remove_prefix(length);
  }
  return Tensor::from<std::string_view>(shape, strings);
}

/// Big-endian, after as many one bits as there are bytes. All is inverted for a negative number.
void append_ordered(std::string& key, int64_t value) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  const int length = static_cast<int>(std::bit_width(magnitude)) / 7 + 1;
  for (int byte = 0; byte < length; ++byte) {
    const int shift = std::min(8 * (length - 1 - byte), 63);
    const int ones = std::clamp(length - 8 * byte, 0, 8);
    key += static_cast<char>((value >> shift) ^ (0xff00 >> ones));
  }
}

std::string five_digits(int64_t number) {
  const std::string digits = std::to_string(number);
  return std::string(5 - std::min<size_t>(5, digits.size()), '0') + digits;
}

int64_t parse_integer(std::string_view text) {
  int64_t value = 0;
  check(absl::SimpleAtoi({text.data(), text.size()}, &value), "expected a number in a slice, but found '{}'",
        text);
  return value;
}

std::vector<std::string> split(const std::string& text, char separator) {
  return absl::StrSplit(text, separator, absl::SkipEmpty());
}

}  // namespace

/// A part of a tensor.
struct Checkpoint::Box {
  Dims start;
  Dims length;

  static Box from_message(std::string_view slice) {
    Box box;
    for (const std::string_view extent : wire::find_all(slice, 1)) {
      box.start.push_back(wire::find_integer(extent, 1));
      box.length.push_back(kWholeAxis);
      for (wire::Reader in(extent); in.next();) {
        if (in.field() == 2) box.length.back() = in.integer();
      }
    }
    return box;
  }

  static Box from_text(std::string_view shape_and_slice, const Dims& shape) {
    if (shape_and_slice.empty()) return {Dims::filled(shape.size(), 0), shape};
    std::vector<std::string> words = split(std::string(shape_and_slice), ' ');
    check(!words.empty(), "a slice cannot be blank");
    Box box;
    for (const std::string& extent : split(words.back(), ':')) {
      const std::vector<std::string> bounds = split(extent == "-" ? "0,-1" : extent, ',');
      check(bounds.size() == 2, "expected 'start,length' or '-' in a slice, but found '{}'", extent);
      box.start.push_back(parse_integer(bounds[0]));
      box.length.push_back(parse_integer(bounds[1]));
    }
    words.pop_back();
    Dims stated;
    for (const std::string& word : words) stated.push_back(parse_integer(word));
    check(stated == shape, "the graph expects the shape {}, but it is stored as {}", stated, shape);
    return box.within(shape);
  }

  /// With every length spelled out. Refuses a box that does not fit.
  Box within(const Dims& shape) const {
    check(start.size() == shape.size(), "a slice has {} axes, but its tensor has {}", start.size(),
          shape.size());
    Box box = *this;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (length[axis] == kWholeAxis) box.length[axis] = shape[axis];
      check(start[axis] >= 0 && box.length[axis] >= 0 && start[axis] <= shape[axis] - box.length[axis],
            "a slice of {} from {} does not fit in {}", length, start, shape);
    }
    return box;
  }

  Box overlap(const Box& other) const {
    Box box = *this;
    for (int axis = 0; axis < start.size(); ++axis) {
      box.start[axis] = std::max(start[axis], other.start[axis]);
      const int64_t end = std::min(start[axis] + length[axis], other.start[axis] + other.length[axis]);
      box.length[axis] = std::max<int64_t>(0, end - box.start[axis]);
    }
    return box;
  }

  /// The elements of `part` in `values`, which holds this box.
  Tensor view(const Tensor& values, const Box& part) const {
    const Dims& strides = values.strides();
    return values.view(part.length, strides, offset_of(part.start, strides) - offset_of(start, strides));
  }

  /// Under which this slice of the tensor `name` is stored.
  std::string key(std::string_view name) const {
    std::string key(1, '\0');
    for (const char letter : name) {
      key += letter;
      if (letter == '\0' || letter == '\xff') key += static_cast<char>(~letter);
    }
    key += {'\0', '\1'};
    key += start.empty() ? std::string(1, '\0') : std::string{'\1', static_cast<char>(start.size())};
    for (int axis = 0; axis < start.size(); ++axis) {
      append_ordered(key, start[axis]);
      append_ordered(key, length[axis]);
    }
    return key;
  }
};

struct Checkpoint::Entry {
  DType dtype = DType::Unknown;
  Dims shape;
  std::string_view message;
  uint32_t checksum = 0;
  /// If there are any, the data is in their entries.
  std::vector<std::string_view> slices;
};

Checkpoint::Checkpoint(std::string folder, std::string prefix)
    : folder_(std::move(folder)), prefix_(std::move(prefix)) {
  const SharedBytes index = read_file(path_inside(folder_, prefix_ + ".index"));
  try {
    entries_ = read_sorted_table(index.bytes);
    check(has(""), "the header is missing");
    const std::string_view header = entries_.at("");
    shard_count_ = wire::find_integer(header, ShardCount);
    if (wire::find_integer(header, IsBigEndian) != 0) unsupported("a big-endian checkpoint");
  } catch (const Error& error) {
    throw error.within(format("'{}.index'", prefix_));
  }
}

Checkpoint::Entry Checkpoint::find(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) fail(ErrorCode::NotFound, "it is not in the index");
  const std::string_view message = found->second;
  const Shape shape = read_shape(wire::find_bytes(message, TensorShape));
  check(shape.is_static(), "it cannot have the shape {}", shape);
  Entry entry{.dtype = dtype_from_number(wire::find_integer(message, Type)),
              .shape = shape.dims(),
              .message = message,
              .slices = wire::find_all(message, Slices)};
  for (wire::Reader in(message); in.next();) {
    if (in.field() == Checksum) entry.checksum = in.fixed32();
  }
  if (!is_numeric(entry.dtype) && entry.dtype != DType::String) {
    unsupported("restoring TensorFlow's type number {}", wire::find_integer(message, Type));
  }
  return entry;
}

const std::string& Checkpoint::shard_path(int64_t shard) const {
  check(shard >= 0 && shard < shard_count_, "it is in shard {} of {}", shard, shard_count_);
  const std::scoped_lock lock(mutex_);
  std::string& path = shard_paths_[shard];
  if (path.empty())
    path = path_inside(folder_,
                       format("{}.data-{}-of-{}", prefix_, five_digits(shard), five_digits(shard_count_)));
  return path;
}

SharedBytes Checkpoint::stored_bytes(std::string_view entry) const {
  const int64_t shard = wire::find_integer(entry, Shard);
  const int64_t offset = wire::find_integer(entry, Offset);
  const int64_t size = wire::find_integer(entry, Size);
  if (const std::scoped_lock lock(mutex_); kept_shards_.contains(shard)) {
    const SharedBytes& kept = kept_shards_.at(shard);
    check(offset >= 0 && size >= 0 && offset <= std::ssize(kept.bytes) - size, "it lies outside its shard");
    return kept.share(kept.bytes.substr(offset, size));
  }
  return read_file_part(shard_path(shard), offset, size);
}

Tensor Checkpoint::read_stored(const Entry& entry) const {
  const SharedBytes data = stored_bytes(entry.message);
  if (entry.dtype == DType::String) return decode_strings(data.bytes, entry.shape, entry.checksum);
  verify(crc32c(data.bytes), entry.checksum);
  return data.as_tensor(entry.dtype, entry.shape);
}

Tensor Checkpoint::assemble(std::string_view name, const Entry& whole, const Box& wanted) const {
  std::vector<std::pair<Box, Tensor>> parts;
  if (whole.slices.empty()) parts.emplace_back(Box::from_text({}, whole.shape), read_stored(whole));
  int64_t covered = 0;
  for (const std::string_view slice : whole.slices) {
    const Box stated = Box::from_message(slice);
    const Box box = stated.within(whole.shape);
    const int64_t count = box.overlap(wanted).length.product();
    if (count == 0) continue;
    covered = checked_add(covered, count);
    check(covered <= wanted.length.product(), "its slices overlap");
    const Tensor part = read_stored(find(stated.key(name)));
    check(part.dtype() == whole.dtype && part.shape() == box.length, "a slice of {} is stored as {}",
          box.length, part);
    parts.emplace_back(box, part);
  }
  check(whole.slices.empty() || covered == wanted.length.product(), "some of its slices are missing");
  if (parts.size() == 1) return parts[0].first.view(parts[0].second, wanted).dense();

  if (whole.dtype == DType::String) unsupported("joining slices of strings");
  Tensor result = Tensor::zeros(whole.dtype, wanted.length);
  for (const auto& [box, part] : parts) {
    const Box shared = box.overlap(wanted);
    wanted.view(result, shared).copy_from(box.view(part, shared));
  }
  return result;
}

Tensor Checkpoint::read(std::string_view name, std::string_view shape_and_slice) const {
  try {
    const Entry entry = find(name);
    return assemble(name, entry, Box::from_text(shape_and_slice, entry.shape));
  } catch (const Error& error) {
    throw error.within(format("tensor '{}' of the checkpoint '{}'", name, prefix_));
  }
}

std::map<std::string, Tensor> Checkpoint::changed_entries(std::span<const Change> changes) const {
  std::map<std::string, Tensor> wholes;
  for (const auto& [name, shape_and_slice, value] : changes) {
    Tensor& whole = wholes[name];
    if (shape_and_slice.empty() && find(name).slices.empty()) {
      whole = value;
      continue;
    }
    if (!whole) whole = read(name).clone();
    const Box part = Box::from_text(shape_and_slice, whole.shape());
    Box::from_text({}, whole.shape()).view(whole, part).copy_from(value);
  }
  std::map<std::string, Tensor> entries;
  for (const auto& [name, whole] : wholes) {
    const Entry entry = find(name);
    if (entry.slices.empty()) entries[name] = whole;
    for (const std::string_view slice : entry.slices) {
      const Box stated = Box::from_message(slice);
      entries[stated.key(name)] = Box::from_text({}, entry.shape).view(whole, stated.within(entry.shape));
    }
  }
  return entries;
}

CheckpointFiles Checkpoint::rewritten(std::span<const Change> changes) const {
  for (int64_t shard = 0; shard < shard_count_; ++shard) {
    const std::string& path = shard_path(shard);
    const std::scoped_lock lock(mutex_);
    if (!kept_shards_.contains(shard)) kept_shards_.emplace(shard, read_file(path));
  }
  const std::map<std::string, Tensor> changed = changed_entries(changes);
  CheckpointWriter writer;
  for (const auto& [key, entry] : entries_) {
    if (const auto found = changed.find(key); found != changed.end()) {
      writer.add(key, found->second, wire::find_integer(entry, Type));
    } else if (!key.empty()) {
      writer.add_stored(key, entry, stored_bytes(entry).bytes);
    }
  }
  return std::move(writer).finish();
}

}  // namespace weir::tensorflow
