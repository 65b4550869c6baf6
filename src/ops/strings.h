#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ops/builder.h"

/// Strings are bytes. Operands of the element-wise ops broadcast.
namespace weir::ops {

Expr string_scalar(Builder& builder, std::string_view text);

/// What positions and lengths count.
enum class TextUnit : uint8_t { Byte, Utf8Character };

/// int64.
Expr string_length(Expr x, TextUnit unit);
/// Up to `length` units from `position`, which counts from the end if negative and must lie in the string.
/// A negative `length` takes the rest.
Expr substring(Expr x, Expr position, Expr length, TextUnit unit);
/// With `TextUnit::Byte`, only ASCII letters change.
Expr change_case(Expr x, bool upper, TextUnit unit);
/// Without leading and trailing ASCII white space.
Expr strip(Expr x);
/// Element by element.
Expr string_join(const Exprs& parts, const std::string& separator);
/// Along the last axis, which is dropped.
Expr join_last_axis(Expr x, const std::string& separator);

struct SplitOptions {
  enum class At : uint8_t {
    Separator,  ///< At each occurrence of the separator; if that is empty, at runs of white space.
    AnyByte,    ///< At each of the separator's bytes; if it has none, after every byte.
  };
  At at = At::Separator;
  bool skips_empty = false;
  /// Negative for no limit. After this many, the rest is one piece, even if empty. Only for `At::Separator`.
  int64_t max_splits = -1;

  friend bool operator==(const SplitOptions&, const SplitOptions&) = default;
};
/// A vector of the pieces of all strings, in order, then int64 counts of pieces, shaped like `x`.
Exprs string_split(Expr x, Expr separator, const SplitOptions& options);

// A pattern is a scalar in Perl's syntax, which includes RE2's. It matches UTF-8.
Expr regex_full_match(Expr x, Expr pattern);
/// `rewrite` may refer to groups as `\1`.
Expr regex_replace(Expr x, Expr pattern, Expr rewrite, bool every_match);

/// uint64: FarmHash's Fingerprint64.
Expr fingerprint(Expr x);

/// uint8, with a new last axis: the bytes of strings of one length. If `length`, an integer scalar, is given,
/// each string is cut or padded with zeros to fit it.
Expr string_bytes(Expr x, Expr length = {});
/// The strings whose uint8 bytes lie along the last axis, which is dropped.
Expr strings_from_bytes(Expr bytes);

/// Reads decimal numbers, with white space around them allowed. Anything else is an error.
Expr parse_numbers(Expr x, DType dtype);
/// As the parts of a `printf` conversion.
struct NumberFormat {
  /// For floats: 'f', 'e' or 'g'.
  char conversion = 'g';
  /// None if zero, else one of ' ', '+', '-', '0' and '#'.
  char flag = 0;
  /// Negative for the default.
  int width = -1;
  int precision = -1;

  friend bool operator==(const NumberFormat&, const NumberFormat&) = default;
};
/// Booleans become "true" and "false".
Expr format_numbers(Expr x, const NumberFormat& format);

}  // namespace weir::ops
