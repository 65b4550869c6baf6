#include "ops/strings.h"

#include <algorithm>
#include <bitset>
#include <clocale>
#include <cwctype>

#include <farmhash.h>

#include "ops/evaluated.h"
#include "ops/utf8.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

using ops::SplitOptions;
using ops::TextUnit;

constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

int64_t length_of(std::string_view text, TextUnit unit) {
  return std::ssize(text) - (unit == TextUnit::Byte ? 0 : std::ranges::count_if(text, utf8::is_continuation));
}

/// The bytes in the first `count` units of `text`, or in all of it.
size_t bytes_in(std::string_view text, int64_t count, TextUnit unit) {
  if (unit == TextUnit::Byte) return std::min<size_t>(count, text.size());
  size_t end = 0;
  for (; count > 0 && end < text.size(); --count) {
    ++end;
    while (end < text.size() && utf8::is_continuation(text[end])) ++end;
  }
  return end;
}

Tensors measure(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto unit = attributes.object<TextUnit>("unit");
  const Tensor lengths = Tensor::empty(DType::Int64, inputs[0].shape());
  std::ranges::transform(strings_of(inputs[0]), lengths.data<int64_t>(),
                         [unit](std::string_view text) { return length_of(text, unit); });
  return {lengths};
}

Tensors cut(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto unit = attributes.object<TextUnit>("unit");
  broadcast_together(inputs);
  const auto texts = strings_of(inputs[0]);
  StringCollector pieces;
  for (size_t index = 0; index < texts.size(); ++index) {
    const int64_t size = length_of(texts[index], unit);
    const int64_t position = inputs[1].data<int64_t>()[index];
    const int64_t length = inputs[2].data<int64_t>()[index];
    check(position >= -size && position <= size, "position {} is out of range for string {}, of length {}",
          position, index, size);
    const std::string_view rest =
        texts[index].substr(bytes_in(texts[index], position < 0 ? position + size : position, unit));
    pieces.add(length < 0 ? rest : rest.substr(0, bytes_in(rest, length, unit)));
  }
  return {pieces.finish(inputs[0].shape())};
}

/// The C library's tables of Unicode, whatever locale the host has set.
locale_t unicode_locale() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (locale == nullptr) unsupported("changing the case of UTF-8 text without the C.UTF-8 locale");
  return locale;
}

/// Whether the first character is of a script that has cases.
bool starts_with_letter(std::string_view text) {
  const char32_t code = text.empty() ? 0 : utf8::take_character(text).value_or(0);
  return iswupper_l(code, unicode_locale()) != 0 || iswlower_l(code, unicode_locale()) != 0;
}

/// The C library maps one character to one. These are the cases of living languages where that is not enough.
std::string recased(char32_t code, bool upper, bool ends_word) {
  if (upper && code == U'ß') return "SS";
  if (!upper && code == U'İ') return "i\u0307";
  if (!upper && code == U'Σ' && ends_word) return "ς";
  return utf8::encode(upper ? towupper_l(code, unicode_locale()) : towlower_l(code, unicode_locale()));
}

std::string recased_utf8(std::string_view text, bool upper) {
  std::string result;
  for (bool follows_letter = false; !text.empty();) {
    const std::string_view start = text;
    const char32_t code = utf8::take_character(text).value_or(U'\ufffd');
    result += recased(code, upper, follows_letter && !starts_with_letter(text));
    follows_letter = starts_with_letter(start);
  }
  return result;
}

std::string recased_ascii(std::string_view text, bool upper) {
  const char from = upper ? 'a' : 'A';
  const char to = upper ? 'A' : 'a';
  std::string result(text);
  for (char& byte : result) {
    if (byte >= from && byte <= from + ('z' - 'a')) byte = static_cast<char>(byte - from + to);
  }
  return result;
}

Tensors recase(std::span<Tensor> inputs, const Attributes& attributes) {
  const bool upper = attributes.get<bool>("upper");
  const auto change = attributes.object<TextUnit>("unit") == TextUnit::Byte ? recased_ascii : recased_utf8;
  StringCollector results;
  for (const std::string_view text : strings_of(inputs[0])) results.add(change(text, upper));
  return {results.finish(inputs[0].shape())};
}

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
}

Tensors trim(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  StringCollector results;
  for (const std::string_view text : strings_of(inputs[0])) {
    results.add(without_leading_space(text.substr(0, text.find_last_not_of(kWhiteSpace) + 1)));
  }
  return {results.finish(inputs[0].shape())};
}

Tensors join_elements(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto separator = attributes.get<std::string>("separator");
  broadcast_together(inputs);
  StringCollector results;
  for (int64_t index = 0; index < inputs[0].size(); ++index) {
    for (size_t part = 0; part < inputs.size(); ++part) {
      if (part > 0) results.append(separator);
      results.append(strings_of(inputs[part])[index]);
    }
    results.end_string();
  }
  return {results.finish(inputs[0].shape())};
}

Dims all_but_last(const Dims& shape) {
  check(!shape.empty(), "expected at least one axis, but got a scalar");
  return shape.sub(0, shape.size() - 1);
}

Tensors join_rows(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto separator = attributes.get<std::string>("separator");
  const Dims shape = all_but_last(inputs[0].shape());
  const int64_t width = inputs[0].shape().back();
  const auto texts = strings_of(inputs[0]);
  StringCollector results;
  for (int64_t row = 0; row < shape.product(); ++row) {
    results.add_joined(texts.subspan(row * width, width), separator);
  }
  return {results.finish(shape)};
}

class Splitter {
 public:
  Splitter(const SplitOptions& options, std::string_view separator)
      : options_(options), separator_(separator) {
    for (const char byte : separator) is_separator_.set(static_cast<uint8_t>(byte));
  }

  void split(std::string_view text) {
    if (options_.at == SplitOptions::At::Separator) {
      separator_.empty() ? split_at_space(text) : split_at_separator(text);
    } else if (separator_.empty()) {
      for (const char& byte : text) pieces.add({&byte, 1});
    } else if (!text.empty()) {
      split_at_bytes(text);
    }
  }

  StringCollector pieces;

 private:
  void add(std::string_view piece) {
    if (!piece.empty() || !options_.skips_empty) pieces.add(piece);
  }

  void split_at_bytes(std::string_view text) {
    size_t start = 0;
    for (size_t end = 0; end < text.size(); ++end) {
      if (!is_separator_[static_cast<uint8_t>(text[end])]) continue;
      add(text.substr(start, end - start));
      start = end + 1;
    }
    add(text.substr(start));
  }

  void split_at_separator(std::string_view text) {
    for (int64_t splits = 0; splits != options_.max_splits; ++splits) {
      const size_t end = text.find(separator_);
      if (end == std::string_view::npos) break;
      add(text.substr(0, end));
      text.remove_prefix(end + separator_.size());
    }
    add(text);
  }

  void split_at_space(std::string_view text) {
    text = without_leading_space(text);
    for (int64_t splits = 0; splits != options_.max_splits; ++splits) {
      if (text.empty()) return;
      const std::string_view piece = text.substr(0, text.find_first_of(kWhiteSpace));
      add(piece);
      text = without_leading_space(text.substr(piece.size()));
    }
    add(text);
  }

  SplitOptions options_;
  std::string_view separator_;
  std::bitset<256> is_separator_;
};

Tensors split_each(std::span<Tensor> inputs, const Attributes& attributes) {
  Splitter splitter(attributes.object<SplitOptions>("options"),
                    only_element<std::string_view>(inputs[1], "the separator"));
  const Tensor counts = Tensor::empty(DType::Int64, inputs[0].shape());
  auto* count = counts.data<int64_t>();
  for (const std::string_view text : strings_of(inputs[0])) {
    const int64_t before = splitter.pieces.count();
    splitter.split(text);
    *count++ = splitter.pieces.count() - before;
  }
  return {splitter.pieces.finish_vector(), counts};
}

Tensors hash_each(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor hashes = Tensor::empty(DType::UInt64, inputs[0].shape());
  std::ranges::transform(strings_of(inputs[0]), hashes.data<uint64_t>(),
                         [](std::string_view text) { return util::Fingerprint64(text.data(), text.size()); });
  return {hashes};
}

Tensors to_bytes(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const auto texts = strings_of(inputs[0]);
  const bool has_length = inputs.size() > 1;
  int64_t length = texts.empty() ? 0 : std::ssize(texts[0]);
  if (has_length) length = only_element<int64_t>(inputs[1], "the length");
  Dims shape = inputs[0].shape();
  shape.push_back(length);
  const Tensor bytes = Tensor::zeros(DType::UInt8, shape);
  for (size_t index = 0; index < texts.size(); ++index) {
    check(has_length || std::ssize(texts[index]) == length, "string {} has {} bytes, but the first has {}",
          index, texts[index].size(), length);
    std::ranges::copy(texts[index].substr(0, length), bytes.data<char>() + index * length);
  }
  return {bytes};
}

Tensors from_bytes(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Dims shape = all_but_last(inputs[0].shape());
  const auto length = static_cast<size_t>(inputs[0].shape().back());
  const auto* bytes = reinterpret_cast<const char*>(inputs[0].values<const uint8_t>().data());
  StringCollector results;
  for (int64_t row = 0; row < shape.product(); ++row) results.add({bytes + row * length, length});
  return {results.finish(shape)};
}

constexpr Primitive kStringLength = evaluated("string_length", measure);
constexpr Primitive kSubstring = evaluated("substring", cut);
constexpr Primitive kChangeCase = evaluated("change_case", recase);
constexpr Primitive kStrip = evaluated("strip", trim);
constexpr Primitive kStringJoin = evaluated("string_join", join_elements);
constexpr Primitive kJoinLastAxis = evaluated("join_last_axis", join_rows);
constexpr Primitive kStringSplit = evaluated("string_split", split_each);
constexpr Primitive kFingerprint = evaluated("fingerprint", hash_each);
constexpr Primitive kStringBytes = evaluated("string_bytes", to_bytes);
constexpr Primitive kStringsFromBytes = evaluated("strings_from_bytes", from_bytes);

/// Applies a primitive that works element by element on broadcast inputs.
Expr for_each_string(const Primitive& primitive, const Exprs& inputs, DType dtype,
                     const Attributes& attributes = {}) {
  Shape shape = Shape::scalar();
  for (const Expr input : inputs) shape = broadcast_shapes(shape, input.shape());
  return apply_declared(primitive, inputs, {{dtype, shape}}, attributes)[0];
}

}  // namespace

namespace ops {

Expr string_scalar(Builder& builder, std::string_view text) { return builder.constant(Tensor::scalar(text)); }

Expr string_length(Expr x, TextUnit unit) {
  return for_each_string(kStringLength, {x}, DType::Int64, {{"unit", Attribute::object(unit)}});
}

Expr substring(Expr x, Expr position, Expr length, TextUnit unit) {
  return for_each_string(kSubstring, {x, cast(position, DType::Int64), cast(length, DType::Int64)},
                         DType::String, {{"unit", Attribute::object(unit)}});
}

Expr change_case(Expr x, bool upper, TextUnit unit) {
  return for_each_string(kChangeCase, {x}, DType::String,
                         {{"upper", upper}, {"unit", Attribute::object(unit)}});
}

Expr strip(Expr x) { return for_each_string(kStrip, {x}, DType::String); }

Expr string_join(const Exprs& parts, const std::string& separator) {
  return for_each_string(kStringJoin, parts, DType::String, {{"separator", separator}});
}

Expr join_last_axis(Expr x, const std::string& separator) {
  return apply_declared(kJoinLastAxis, {x}, {{DType::String, all_but_last(x.dims())}},
                        {{"separator", separator}})[0];
}

Exprs string_split(Expr x, Expr separator, const SplitOptions& options) {
  return apply_declared(kStringSplit, {x, separator},
                        {Declared::vector(DType::String), {DType::Int64, x.shape()}},
                        {{"options", Attribute::object(options)}});
}

Expr fingerprint(Expr x) { return for_each_string(kFingerprint, {x}, DType::UInt64); }

Expr string_bytes(Expr x, Expr length) {
  Dims shape = x.dims();
  shape.push_back(length ? known_size(length) : kUnknownDim);
  const Exprs inputs = length ? Exprs{x, cast(length, DType::Int64)} : Exprs{x};
  return apply_declared(kStringBytes, inputs, {{DType::UInt8, shape}})[0];
}

Expr strings_from_bytes(Expr bytes) {
  return apply_declared(kStringsFromBytes, {bytes}, {{DType::String, all_but_last(bytes.dims())}})[0];
}

}  // namespace ops
}  // namespace weir
