#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/check.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/text_format.h"
#include "formats/tensorflow/text_schema.h"
#include "formats/wire.h"

namespace weir::tensorflow {

namespace {

/// The fewest digits that read back as the same number.
template <class T>
std::string real_text(T number) {
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  // Some parsers take "-0" for an integer, and lose its sign.
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string integer_text(int64_t number, std::string_view type) {
  if (type == "unsigned") return std::to_string(static_cast<uint64_t>(number));
  if (type == "DataType") return data_type_name(number);
  const std::span<const TextField> names = enumerators_of(type);
  const auto found = std::ranges::find(names, number, &TextField::number);
  return found == names.end() ? std::to_string(number) : std::string(found->name);
}

class Printer {
 public:
  void message(std::string_view bytes, std::string_view type, int depth) {
    check(depth <= kMaxTextNesting, "messages nest more than {} deep", kMaxTextNesting);
    const TextMessage schema(type);
    for (wire::Reader in(bytes); in.next();) {
      const auto found = std::ranges::find(schema.fields(), in.field(), &TextField::number);
      if (found == schema.fields().end()) {
        fail(ErrorCode::Unimplemented,
             "field {} of a {} has no known name, so only a binary file can hold it", in.field(), type);
      }
      if (!found->type.empty()) field(in, *found, depth);
    }
  }

  std::string text;

 private:
  void field(const wire::Reader& in, const TextField& field, int depth) {
    const std::string_view type = field.type;
    const auto line = [&](std::string_view value) {
      text.append(2 * static_cast<size_t>(depth), ' ').append(field.name).append(value) += '\n';
    };
    const auto lines = [&]<class T>(std::vector<T> values, const auto& spell) {
      in.append_to(values);
      for (const T value : values) line(": " + spell(value));
    };
    if (type == "bytes") {
      line(": \"" + absl::CEscape({in.bytes().data(), in.bytes().size()}) + '"');
    } else if (type == "float") {
      lines(std::vector<float>(), real_text<float>);
    } else if (type == "double") {
      lines(std::vector<double>(), real_text<double>);
    } else if (type == "int" || type == "unsigned" || type == "DataType" || !enumerators_of(type).empty()) {
      lines(std::vector<int64_t>(), [&](int64_t number) { return integer_text(number, type); });
    } else {
      line(" {");
      message(in.bytes(), type, depth + 1);
      text.append(2 * static_cast<size_t>(depth), ' ') += "}\n";
    }
  }
};

}  // namespace

std::string wire_to_text(std::string_view bytes, std::string_view type) {
  Printer printer;
  printer.message(bytes, type, 0);
  return std::move(printer.text);
}

}  // namespace weir::tensorflow
