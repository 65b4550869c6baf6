#include "formats/openvino/spelling.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/check.h"

namespace weir::openvino {
namespace {

/// The first name of each type is the usual one.
constexpr auto kTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"f32", DType::Float32},     {"fp32", DType::Float32},      {"f16", DType::Float16},
    {"fp16", DType::Float16},    {"f64", DType::Float64},       {"fp64", DType::Float64},
    {"bf16", DType::BFloat16},   {"i8", DType::Int8},           {"i16", DType::Int16},
    {"i32", DType::Int32},       {"i64", DType::Int64},         {"u8", DType::UInt8},
    {"u16", DType::UInt16},      {"u32", DType::UInt32},        {"u64", DType::UInt64},
    {"boolean", DType::Bool},    {"bool", DType::Bool},         {"string", DType::String},
    {"dynamic", DType::Unknown}, {"undefined", DType::Unknown}, {"unspecified", DType::Unknown},
});

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lowercase(std::string_view text) { return absl::AsciiStrToLower(std::string(trimmed(text))); }

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  text = trimmed(text);
  while (!text.empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    items.push_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return items;
}

template <class T>
T parse_number(std::string_view text, std::string_view expected) {
  text = trimmed(text);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  check(error == std::errc{} && end == text.data() + text.size(), "expected {}, found '{}'", expected, text);
  return value;
}

bool parse_bool(std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "true" || word == "1") return true;
  check(word == "false" || word == "0", "expected true or false, found '{}'", text);
  return false;
}

std::pair<int64_t, int64_t> parse_interval(std::string_view text) {
  if (text == "?" || text == "-1") return {0, kUnbounded};
  const size_t dots = text.find("..");
  const std::string_view low = text.substr(0, dots);
  const std::string_view high = dots == std::string_view::npos ? text : text.substr(dots + 2);
  const int64_t least = low.empty() ? 0 : parse_int(low);
  const int64_t greatest = high.empty() ? kUnbounded : parse_int(high);
  check(!text.empty() && least >= 0 && least <= greatest, "'{}' is not a dimension", text);
  return {least, greatest};
}

}  // namespace

BoundedShape BoundedShape::parse(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  BoundedShape result;
  if (text == "...") return result;
  result.bounds.emplace();
  for (const std::string_view item : split_list(text)) result.bounds->push_back(parse_interval(item));
  return result;
}

Shape BoundedShape::shape() const {
  if (!bounds) return {};
  Dims dims;
  for (const auto& [least, greatest] : *bounds) dims.push_back(least == greatest ? least : kUnknownDim);
  return dims;
}

bool BoundedShape::admits(const BoundedShape& other) const {
  if (!bounds) return true;
  return other.bounds && std::ranges::equal(*bounds, *other.bounds, [](const auto& outer, const auto& inner) {
           return outer.first <= inner.first && inner.second <= outer.second;
         });
}

bool BoundedShape::overlaps(const BoundedShape& other) const {
  if (!bounds || !other.bounds) return true;
  return std::ranges::equal(*bounds, *other.bounds, [](const auto& a, const auto& b) {
    return a.first <= b.second && b.first <= a.second;
  });
}

std::string to_string(const BoundedShape& shape) {
  if (!shape.bounds) return "[...]";
  std::string text;
  for (const auto& [least, greatest] : *shape.bounds) {
    if (!text.empty()) text += ',';
    if (least == greatest) {
      text += to_text(least);
    } else if (greatest == kUnbounded) {
      text += least == 0 ? "?" : format("{}..", least);
    } else {
      text += format("{}..{}", least, greatest);
    }
  }
  return "[" + text + "]";
}

int64_t parse_int(std::string_view text) { return parse_number<int64_t>(text, "an integer"); }

std::optional<DType> find_element_type(std::string_view text) {
  const std::string word = lowercase(text);
  for (const auto& [name, dtype] : kTypes) {
    if (name == word) return dtype;
  }
  return std::nullopt;
}

DType parse_element_type(std::string_view text) {
  const std::optional<DType> dtype = find_element_type(text);
  if (!dtype) unsupported("element type '{}'", text);
  return *dtype;
}

std::string element_type_name(DType dtype) {
  for (const auto& [name, known] : kTypes) {
    if (known == dtype) return std::string(name);
  }
  unsupported("element type {}", dtype);
}

std::string precision_name(DType dtype) {
  if (dtype == DType::Unknown) return "UNSPECIFIED";
  if (dtype == DType::Bool) return "BOOL";
  const std::string name = absl::AsciiStrToUpper(element_type_name(dtype));
  return name.starts_with('F') ? "FP" + name.substr(1) : name;
}

std::string spell_names(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names)
    text += (text.empty() ? "" : ",") + absl::StrReplaceAll(name, {{",", "\\,"}});
  return text;
}

std::string spell_attribute(const Attribute& value) {
  using enum Attribute::Kind;
  if (value.kind() == Int) return to_text(value.as<int64_t>());
  if (value.kind() == Float) return to_text(value.as<double>());
  if (value.kind() == Bool) return value.as<bool>() ? "true" : "false";
  if (value.kind() == Type) return element_type_name(value.as<DType>());
  if (value.kind() == Shape) {
    const std::string bracketed = to_string(value.as<weir::Shape>());
    return bracketed.substr(1, bracketed.size() - 2);
  }
  if (value.kind() != List) return value.as<std::string>();
  std::vector<std::string> items;
  for (const Attribute& item : value.as<std::vector<Attribute>>()) items.push_back(spell_attribute(item));
  return to_text(items);
}

std::vector<std::string> parse_names(std::string_view text) {
  std::vector<std::string> names(1);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\\,")) {
      names.back() += text[++at];
    } else if (text[at] == ',') {
      names.emplace_back();
    } else {
      names.back() += text[at];
    }
  }
  std::erase(names, "");
  return names;
}

Attribute parse_attribute(std::string_view text, std::string_view kind) {
  if (kind.starts_with("list(")) {
    std::vector<Attribute> items;
    const std::string_view item_kind = kind.substr(5, kind.size() - 6);
    for (const std::string_view item : split_list(text)) items.push_back(parse_attribute(item, item_kind));
    return items;
  }
  if (kind == "int") return parse_int(text);
  if (kind == "float") return parse_number<double>(text, "a number");
  if (kind == "bool") return parse_bool(text);
  if (kind == "type") return parse_element_type(text);
  return std::string(text);
}

}  // namespace weir::openvino
