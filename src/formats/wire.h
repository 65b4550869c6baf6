#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::wire {

/// Walks the fields of one protobuf message without copying. Damaged bytes, and a field asked for as
/// something that it is not, are an `Error`. A field that nobody asks for is skipped.
///
///     for (wire::Reader in(bytes); in.next();) {
///       if (in.field() == 1) name = in.bytes();
///     }
class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  bool next();
  uint32_t field() const { return field_; }

  /// A varint field: an int32, int64, uint32, uint64 or enum.
  int64_t integer() const;
  bool boolean() const { return integer() != 0; }
  uint32_t fixed32() const;
  float real32() const;
  double real64() const;
  /// A string, bytes or a message.
  std::string_view bytes() const;

  // A repeated field may come packed or one value at a time.
  void append_to(std::vector<int64_t>& values) const;
  void append_to(std::vector<float>& values) const;
  void append_to(std::vector<double>& values) const;

  /// The whole field as the file has it, tag included, for keeping fields that Weir does not know.
  std::string_view encoded() const { return encoded_; }

 private:
  void expect(uint32_t wire_type) const;

  std::string_view rest_;
  std::string_view encoded_;
  std::string_view bytes_;
  uint64_t number_ = 0;
  uint32_t field_ = 0;
  uint32_t wire_type_ = 0;
};

/// The last string or message with that field number. Empty if there is none.
std::string_view find_bytes(std::string_view message, uint32_t field);
/// The last varint with that field number. Zero if there is none.
int64_t find_integer(std::string_view message, uint32_t field);
/// Every string or message with that field number.
std::vector<std::string_view> find_all(std::string_view message, uint32_t field);
/// Removes a varint from the front of `bytes`.
uint64_t take_varint(std::string_view& bytes);

}  // namespace weir::wire
