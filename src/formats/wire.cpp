#include "formats/wire.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/check.h"

namespace weir::wire {

namespace {

using WireType = protozero::pbf_wire_type;

constexpr auto kVarint = static_cast<uint32_t>(WireType::varint);
constexpr auto kFixed32 = static_cast<uint32_t>(WireType::fixed32);
constexpr auto kFixed64 = static_cast<uint32_t>(WireType::fixed64);
constexpr auto kDelimited = static_cast<uint32_t>(WireType::length_delimited);

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::DataLoss, "the file is cut short, damaged or of another format (protobuf: {})", reason);
}

template <class T>
void append_packed(std::string_view bytes, std::vector<T>& values) {
  static_assert(std::endian::native == std::endian::little);
  if (bytes.size() % sizeof(T) != 0) refuse("a packed field ends inside a number");
  if (bytes.empty()) return;
  const size_t before = values.size();
  values.resize(before + bytes.size() / sizeof(T));
  std::memcpy(values.data() + before, bytes.data(), bytes.size());
}

}  // namespace

bool Reader::next() {
  try {
    protozero::pbf_reader in(rest_.data(), rest_.size());
    if (!in.next()) return false;
    field_ = in.tag();
    wire_type_ = static_cast<uint32_t>(in.wire_type());
    if (wire_type_ == kDelimited) {
      const protozero::data_view view = in.get_view();
      bytes_ = {view.data(), view.size()};
    } else if (wire_type_ == kVarint) {
      number_ = in.get_uint64();
    } else {
      number_ = wire_type_ == kFixed32 ? in.get_fixed32() : in.get_fixed64();
    }
    encoded_ = rest_.substr(0, rest_.size() - in.length());
    rest_.remove_prefix(encoded_.size());
    return true;
  } catch (const protozero::exception& error) {
    refuse(error.what());
  }
}

void Reader::expect(uint32_t wire_type) const {
  if (wire_type_ != wire_type)
    refuse(format("field {} has wire type {}, not {}", field_, wire_type_, wire_type));
}

int64_t Reader::integer() const {
  expect(kVarint);
  return static_cast<int64_t>(number_);
}

uint32_t Reader::fixed32() const {
  expect(kFixed32);
  return static_cast<uint32_t>(number_);
}

float Reader::real32() const { return std::bit_cast<float>(fixed32()); }

double Reader::real64() const {
  expect(kFixed64);
  return std::bit_cast<double>(number_);
}

std::string_view Reader::bytes() const {
  expect(kDelimited);
  return bytes_;
}

void Reader::append_to(std::vector<int64_t>& values) const {
  if (wire_type_ != kDelimited) return values.push_back(integer());
  for (std::string_view rest = bytes_; !rest.empty();)
    values.push_back(static_cast<int64_t>(take_varint(rest)));
}

void Reader::append_to(std::vector<float>& values) const {
  if (wire_type_ != kDelimited) return values.push_back(real32());
  append_packed(bytes_, values);
}

void Reader::append_to(std::vector<double>& values) const {
  if (wire_type_ != kDelimited) return values.push_back(real64());
  append_packed(bytes_, values);
}

std::string_view find_bytes(std::string_view message, uint32_t field) {
  std::string_view found;
  for (Reader in(message); in.next();) {
    if (in.field() == field) found = in.bytes();
  }
  return found;
}

int64_t find_integer(std::string_view message, uint32_t field) {
  int64_t found = 0;
  for (Reader in(message); in.next();) {
    if (in.field() == field) found = in.integer();
  }
  return found;
}

std::vector<std::string_view> find_all(std::string_view message, uint32_t field) {
  std::vector<std::string_view> found;
  for (Reader in(message); in.next();) {
    if (in.field() == field) found.push_back(in.bytes());
  }
  return found;
}

uint64_t take_varint(std::string_view& bytes) {
  try {
    const char* position = bytes.data();
    const uint64_t value = protozero::decode_varint(&position, bytes.data() + bytes.size());
    bytes.remove_prefix(position - bytes.data());
    return value;
  } catch (const protozero::exception& error) {
    refuse(error.what());
  }
}

}  // namespace weir::wire
