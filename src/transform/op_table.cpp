#include "transform/op_table.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <mutex>

#include "base/check.h"

namespace weir {
namespace {

/// Reads a signature from left to right.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  OpSignature parse() {
    OpSignature signature;
    word();
    signature.inputs = arguments();
    if (accept("->")) signature.outputs = arguments();
    if (accept("{")) each_until("}", [&] { attribute(signature); });
    require(rest_.empty());
    return signature;
  }

 private:
  void require(bool condition) const {
    if (!condition) fail(ErrorCode::Internal, "bad signature '{}' at '{}'", text_, rest_);
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  std::string word(std::string_view stops = " ,:()?.*=}") {
    skip_spaces();
    std::string taken = take_until(stops);
    require(!taken.empty());
    return taken;
  }

  template <class Item>
  void each_until(std::string_view close, const Item& item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    require(accept(close));
  }

  std::vector<OpArgument> arguments() {
    std::vector<OpArgument> all;
    require(accept("("));
    each_until(")", [&] {
      OpArgument& argument = all.emplace_back(OpArgument{word()});
      const auto marks = [&] {
        argument.is_variadic |= accept("...");
        argument.is_optional |= accept("?");
      };
      marks();
      if (!accept(":")) return;
      argument.is_reference = accept("&");
      argument.type = word();
      if (accept("*")) {
        argument.is_reference |= accept("&");
        argument.count_attribute = std::exchange(argument.type, word());
      }
      marks();
    });
    return all;
  }

  void attribute(OpSignature& signature) {
    const std::string name = word(" :");
    require(accept(":"));
    const std::string kind = word(" ,=}");
    signature.attributes.emplace_back(name, kind);
    if (accept("=")) signature.defaults.set(name, value(kind));
  }

  Attribute value(std::string_view kind) {
    if (accept("'")) {
      std::string text = take_until("'");
      require(accept("'"));
      return text;
    }
    if (accept("[")) {
      const std::string_view element_kind =
          kind.starts_with("list(") ? kind.substr(5, kind.size() - 6) : "int";
      std::vector<Attribute> elements;
      each_until("]", [&] { elements.push_back(value(element_kind)); });
      const Attribute list(std::move(elements));
      return kind == "shape" ? Shape(list.as<Dims>()) : list;
    }
    const std::string text = word(" ,]}");
    if (kind == "shape" && text == "unknown") return Shape();
    if (text == "true" || text == "false") return text == "true";
    if (const std::optional<DType> dtype = dtype_from_name(text)) return *dtype;
    int64_t whole = 0;
    if (kind != "float" && absl::SimpleAtoi(text, &whole)) return whole;
    float number = 0;  // Files hold single precision, so a default equals the same value written out.
    require(absl::SimpleAtof(text, &number));
    return double{number};
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

OpSignature OpSignature::parse(std::string_view text) { return Parser(text).parse(); }

const Attribute* OpSignature::find_attribute(const Node& node, std::string_view name) const {
  const Attribute* set = node.attributes.find(name);
  return set != nullptr ? set : defaults.find(name);
}

int OpSignature::count(const OpArgument& argument, const Node& node) const {
  if (!argument.count_attribute.empty()) {
    const Attribute* count = find_attribute(node, argument.count_attribute);
    const int value = (count != nullptr ? *count : node.attributes.at(argument.count_attribute)).as<int>();
    check(value >= 0, "attribute '{}' cannot be {}", argument.count_attribute, value);
    return value;
  }
  const Attribute* types = find_attribute(node, argument.type);
  const bool is_list = types != nullptr && types->kind() == Attribute::Kind::List;
  return is_list ? static_cast<int>(types->as<std::vector<Attribute>>().size()) : 1;
}

std::pair<const OpArgument*, int> OpSignature::locate(const std::vector<OpArgument>& arguments,
                                                      const Node& node, int index) const {
  for (const OpArgument& argument : arguments) {
    const int size = count(argument, node);
    if (index < size || argument.is_variadic) return {&argument, index};
    index -= size;
  }
  return {nullptr, 0};
}

DType OpSignature::output_dtype(const Node& node, int index) const {
  const auto [argument, place] = locate(outputs, node, index);
  if (argument == nullptr) return DType::Unknown;
  if (const std::optional<DType> literal = dtype_from_name(argument->type)) return *literal;
  const Attribute* type = find_attribute(node, argument->type);
  if (type == nullptr) return DType::Unknown;
  if (type->kind() == Attribute::Kind::List) return type->as<std::vector<DType>>()[place];
  return type->kind() == Attribute::Kind::Type ? type->as<DType>() : DType::Unknown;
}

struct OpTable::Entry {
  std::string_view name;
  Op op;
  std::once_flag is_parsed;
};

OpTable::OpTable(std::initializer_list<std::span<const OpDef>> families) {
  for (const std::span<const OpDef> family : families) {
    for (const OpDef& def : family) {
      Entry& entry = *entries_.emplace_back(std::make_unique<Entry>());
      entry.name = def.name();
      entry.op.def = &def;
    }
  }
  std::ranges::sort(entries_, {}, &Entry::name);
  const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::name);
  if (twice != entries_.end()) fail(ErrorCode::Internal, "the op {} is defined twice", (*twice)->name);
}

OpTable::~OpTable() = default;

const Op* OpTable::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  if (found == entries_.end() || (*found)->name != name) return nullptr;
  Entry& entry = **found;
  std::call_once(entry.is_parsed, [&] { entry.op.signature = OpSignature::parse(entry.op.def->signature); });
  return &entry.op;
}

std::vector<std::string> OpTable::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& entry : entries_) all.emplace_back(entry->name);
  return all;
}

}  // namespace weir
