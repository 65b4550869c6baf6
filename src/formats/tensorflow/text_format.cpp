#include "formats/tensorflow/text_format.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <charconv>
#include <protozero/pbf_writer.hpp>

#include "base/check.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/text_schema.h"

namespace weir::tensorflow {

namespace {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text), rest_(text) {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
  }

  template <class... Args>
  [[noreturn]] void refuse(std::string_view pattern, const Args&... arguments) const {
    const auto line = 1 + std::count(text_.data(), rest_.data(), '\n');
    fail(ErrorCode::DataLoss, "line {}: {}", line, format(pattern, arguments...));
  }

  bool is_at_end() {
    skip_spaces();
    return rest_.empty();
  }

  bool is_at(std::string_view marks) {
    return !is_at_end() && marks.find(rest_[0]) != std::string_view::npos;
  }

  bool accept(char mark) {
    if (is_at_end() || rest_[0] != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// A name or a number.
  std::string_view word() {
    skip_spaces();
    const auto* const end = std::ranges::find_if_not(rest_, [](unsigned char letter) {
      return absl::ascii_isalnum(letter) || letter == '_' || letter == '.' || letter == '-' || letter == '+';
    });
    if (rest_.empty()) refuse("the file ends too soon");
    if (end == rest_.begin()) refuse("expected a name or a number, but found '{}'", rest_.substr(0, 1));
    return take(end - rest_.begin());
  }

  /// A word, or a type's address in brackets.
  std::string_view field_name() {
    return is_at("[") ? take(std::min(rest_.find(']'), rest_.size() - 1) + 1) : word();
  }

  /// Strings that follow one another are joined.
  std::string quoted() {
    if (!is_at("\"'")) refuse("expected a string in quotes");
    std::string joined;
    while (is_at("\"'")) {
      size_t end = 1;
      while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
      if (end >= rest_.size()) refuse("a string is never closed");
      std::string part;
      std::string problem;
      if (!absl::CUnescape({rest_.data() + 1, end - 1}, &part, &problem)) refuse("{}", problem);
      joined += part;
      rest_.remove_prefix(end + 1);
    }
    return joined;
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  void skip_spaces() {
    while (!rest_.empty() && (rest_[0] == '#' || absl::ascii_isspace(rest_[0]))) {
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
    }
  }

  std::string_view text_;
  std::string_view rest_;
};

class Converter {
 public:
  explicit Converter(std::string_view text) : in_(text) {}

  /// Reads fields up to `closing`, or with none to the end. With no `type` they are only skipped.
  std::string message(std::string_view type, char closing, int depth) {
    if (depth > kMaxTextNesting) in_.refuse("messages nest more than {} deep", kMaxTextNesting);
    const TextMessage schema(type);
    const std::span<const TextField> fields = schema.fields();

    std::string bytes;
    protozero::pbf_writer out(bytes);
    while (closing == '\0' ? !in_.is_at_end() : !in_.accept(closing)) {
      const std::string_view name = in_.field_name();
      const auto found = std::ranges::find(fields, name, &TextField::name);
      const bool is_known = found != fields.end();
      if (!is_known && !type.empty() && !name.starts_with('['))
        in_.refuse("{} has no field '{}'", type, name);
      in_.accept(':');
      values(is_known ? *found : TextField{}, out, depth);
      if (!in_.accept(',')) in_.accept(';');
    }
    return bytes;
  }

 private:
  void values(const TextField& field, protozero::pbf_writer& out, int depth) {
    if (!in_.accept('[')) return value(field, out, depth);
    while (!in_.accept(']')) {
      value(field, out, depth);
      if (!in_.accept(',') && !in_.is_at("]"))
        in_.refuse("expected ',' or ']' in the list of '{}'", field.name);
    }
  }

  void value(const TextField& field, protozero::pbf_writer& out, int depth) {
    if (field.type == "bytes") return out.add_string(field.number, in_.quoted());
    if (field.type == "int" || field.type == "unsigned")
      return out.add_uint64(field.number, integer(in_.word()));
    if (field.type == "float") return out.add_float(field.number, static_cast<float>(real(in_.word())));
    if (field.type == "double") return out.add_double(field.number, real(in_.word()));
    if (field.type == "DataType") return out.add_uint64(field.number, data_type(in_.word()));
    if (const auto names = enumerators_of(field.type); !names.empty()) {
      const std::string_view word = in_.word();
      const auto found = std::ranges::find(names, word, &TextField::name);
      // A name from a later TensorFlow has no bearing on running the model.
      if (found != names.end()) out.add_uint64(field.number, found->number);
      if (absl::ascii_isdigit(word[0])) out.add_uint64(field.number, integer(word));
    } else if (in_.is_at("{<")) {
      const char closing = in_.accept('{') ? '}' : '>';
      if (closing == '>') in_.accept('<');
      const std::string inner = message(field.type, closing, depth + 1);
      if (!field.type.empty()) out.add_message(field.number, inner);
    } else if (!field.type.empty()) {
      in_.refuse("expected '{}' after '{}'", "{", field.name);
    } else if (in_.is_at("\"'")) {
      in_.quoted();
    } else {
      in_.word();
    }
  }

  /// A negative number comes as its two's complement.
  uint64_t integer(std::string_view word) const {
    if (word == "true" || word == "True" || word == "t") return 1;
    if (word == "false" || word == "False" || word == "f") return 0;
    std::string_view digits = word.substr(word.starts_with('-') ? 1 : 0);
    const bool is_hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
    if (is_hexadecimal) digits.remove_prefix(2);
    const int base = is_hexadecimal ? 16 : (digits.starts_with('0') ? 8 : 10);
    uint64_t magnitude = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), magnitude, base);
    if (error != std::errc() || end != digits.data() + digits.size())
      in_.refuse("'{}' is not an integer", word);
    return word.starts_with('-') ? 0 - magnitude : magnitude;
  }

  double real(std::string_view word) const {
    double number = 0;
    const bool has_suffix = word.ends_with('f') || word.ends_with('F');
    if (!absl::SimpleAtod({word.data(), word.size()}, &number) &&
        !(has_suffix && absl::SimpleAtod({word.data(), word.size() - 1}, &number))) {
      in_.refuse("'{}' is not a number", word);
    }
    return number;
  }

  uint64_t data_type(std::string_view word) const {
    if (absl::ascii_isdigit(word[0])) return integer(word);
    const int64_t number = data_type_number(word);
    if (number < 0) in_.refuse("'{}' is not a DataType", word);
    return number;
  }

  Scanner in_;
};

}  // namespace

bool is_text(std::string_view bytes) {
  constexpr size_t kSampleBytes = 4096;
  return std::ranges::none_of(bytes.substr(0, kSampleBytes), [](unsigned char letter) {
    return absl::ascii_iscntrl(letter) && !absl::ascii_isspace(letter);
  });
}

std::string_view text_message_type(std::string_view text) {
  Scanner in(text);
  const std::string_view first = in.is_at_end() ? "" : in.word();
  for (const std::string_view type : {"SavedModel", "MetaGraphDef"}) {
    if (std::ranges::count(fields_of(type), first, &TextField::name) != 0) return type;
  }
  return "GraphDef";
}

std::string text_to_wire(std::string_view text, std::string_view type) {
  return Converter(text).message(type, '\0', 0);
}

}  // namespace weir::tensorflow
