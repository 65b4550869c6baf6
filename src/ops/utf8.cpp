#include "ops/utf8.h"

#include <bit>

namespace weir::utf8 {
namespace {

/// The second byte's range rules out overlong forms, surrogates and numbers that are too large.
bool may_follow(uint8_t lead, uint8_t second) {
  switch (lead) {
    case 0xe0:
      return second >= 0xa0;
    case 0xed:
      return second < 0xa0;
    case 0xf0:
      return second >= 0x90;
    case 0xf4:
      return second < 0x90;
    default:
      return true;
  }
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return std::nullopt;
  const int length = std::countl_one(lead);
  char32_t code = lead & (0x7fU >> length);
  for (int index = 1; index < length; ++index) {
    if (text.empty() || !is_continuation(text.front())) return std::nullopt;
    const auto byte = static_cast<uint8_t>(text.front());
    if (index == 1 && !may_follow(lead, byte)) return std::nullopt;
    code = code << 6 | (byte & 0x3fU);
    text.remove_prefix(1);
  }
  return code;
}

std::string encode(char32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int length = 2 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  std::string bytes(length, 0);
  for (int index = length - 1; index > 0; --index, code >>= 6)
    bytes[index] = static_cast<char>(0x80 | (code & 0x3f));
  bytes[0] = static_cast<char>(0xff00U >> length | code);
  return bytes;
}

}  // namespace weir::utf8
