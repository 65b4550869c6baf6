#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::utf8 {

constexpr bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) == 0x80; }

/// Whether a number stands for a character: it is in range and no surrogate.
constexpr bool is_character(int64_t code) {
  return code >= 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

/// Takes one character off the front of `text`, which must not be empty. Where it is malformed, takes the
/// longest start of a character, or else one byte, and gives nothing.
std::optional<char32_t> take_character(std::string_view& text);

std::string encode(char32_t code);

}  // namespace weir::utf8
