#include "formats/wire_writer.h"

#include <limits>
#include <protozero/pbf_writer.hpp>

#include "base/check.h"

namespace weir::wire {

Writer& Writer::integer(uint32_t field, int64_t value) {
  protozero::pbf_writer(message_).add_int64(field, value);
  return *this;
}

Writer& Writer::fixed32(uint32_t field, uint32_t value) {
  protozero::pbf_writer(message_).add_fixed32(field, value);
  return *this;
}

Writer& Writer::real32(uint32_t field, float value) {
  protozero::pbf_writer(message_).add_float(field, value);
  return *this;
}

Writer& Writer::real64(uint32_t field, double value) {
  protozero::pbf_writer(message_).add_double(field, value);
  return *this;
}

Writer& Writer::bytes(uint32_t field, std::string_view value) {
  if (message_.size() + value.size() > std::numeric_limits<int32_t>::max())
    fail(ErrorCode::ResourceExhausted, "a protobuf message cannot hold more than 2 GB");
  protozero::pbf_writer(message_).add_bytes(field, value.data(), value.size());
  return *this;
}

Writer& Writer::encoded(std::string_view fields) {
  message_ += fields;
  return *this;
}

void append_varint(std::string& bytes, uint64_t value) { protozero::add_varint_to_buffer(&bytes, value); }

}  // namespace weir::wire
