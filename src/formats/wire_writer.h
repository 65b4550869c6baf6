#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace weir::wire {

/// Makes one protobuf message. A message inside it is made first, and added as bytes.
class Writer {
 public:
  /// An int32, int64, uint32, uint64, bool or enum.
  Writer& integer(uint32_t field, int64_t value);
  Writer& fixed32(uint32_t field, uint32_t value);
  Writer& real32(uint32_t field, float value);
  Writer& real64(uint32_t field, double value);
  /// A string, bytes or a message.
  Writer& bytes(uint32_t field, std::string_view value);
  /// Whole fields, tags included.
  Writer& encoded(std::string_view fields);

  std::string take() { return std::move(message_); }

 private:
  std::string message_;
};

void append_varint(std::string& bytes, uint64_t value);

}  // namespace weir::wire
