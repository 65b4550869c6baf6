#include "graph/attribute.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/check.h"

namespace weir {

using Kind = Attribute::Kind;

std::string to_string(Kind kind) {
  static constexpr std::array kNames{"nothing", "an int",   "a float",    "a bool",  "a string", "a type",
                                     "a shape", "a tensor", "a function", "a graph", "a list",   "an object"};
  return kNames[static_cast<size_t>(kind)];
}

Attribute::Attribute(int64_t value) : kind_(Kind::Int), bits_(value) {}
Attribute::Attribute(double value) : kind_(Kind::Float), bits_(std::bit_cast<int64_t>(value)) {}
Attribute::Attribute(bool value) : kind_(Kind::Bool), bits_(value ? 1 : 0) {}
Attribute::Attribute(DType value) : kind_(Kind::Type), bits_(static_cast<int64_t>(value)) {}
Attribute::Attribute(std::string value)
    : kind_(Kind::String), payload_(std::make_shared<std::string>(std::move(value))) {}
Attribute::Attribute(const Shape& value) : kind_(Kind::Shape), payload_(std::make_shared<Shape>(value)) {}
Attribute::Attribute(Tensor value)
    : kind_(Kind::Tensor), payload_(std::make_shared<Tensor>(std::move(value))) {}
Attribute::Attribute(FunctionName value)
    : kind_(Kind::Function), payload_(std::make_shared<FunctionName>(std::move(value))) {}
Attribute::Attribute(Subgraph value) : kind_(Kind::Graph), payload_(std::move(value)) {}
Attribute::Attribute(std::vector<Attribute> values)
    : kind_(Kind::List), payload_(std::make_shared<std::vector<Attribute>>(std::move(values))) {}
Attribute::Attribute(const Dims& values) : Attribute(std::vector<Attribute>(values.begin(), values.end())) {}

template <class T>
const T& Attribute::payload(Kind expected) const {
  check(kind_ == expected, "expected {}, but found {}", expected, kind_);
  return *static_cast<const T*>(payload_.get());
}

template <class T>
T Attribute::as() const {
  if constexpr (std::is_arithmetic_v<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      if (kind_ == Kind::Float) return static_cast<T>(std::bit_cast<double>(bits_));
    }
    check(kind_ == Kind::Int || kind_ == Kind::Bool, "expected {}, but found {}", Attribute(T{}).kind_,
          kind_);
    if constexpr (std::is_same_v<T, int>) check(std::in_range<int>(bits_), "{} is too large", bits_);
    return static_cast<T>(bits_);
  } else if constexpr (std::is_same_v<T, DType>) {
    check(kind_ == Kind::Type, "expected a type, but found {}", kind_);
    return static_cast<DType>(bits_);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return payload<T>(Kind::String);
  } else if constexpr (std::is_same_v<T, Shape>) {
    return payload<T>(Kind::Shape);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return payload<T>(Kind::Tensor);
  } else if constexpr (std::is_same_v<T, FunctionName>) {
    return payload<T>(Kind::Function);
  } else if constexpr (std::is_same_v<T, Subgraph>) {
    return {payload_, &payload<Graph>(Kind::Graph)};
  } else if constexpr (std::is_same_v<T, std::vector<Attribute>>) {
    return payload<T>(Kind::List);
  } else {
    T values;
    using Element = std::iter_value_t<decltype(values.begin())>;
    for (const Attribute& element : payload<std::vector<Attribute>>(Kind::List)) {
      values.push_back(element.as<Element>());
    }
    return values;
  }
}

bool operator==(const Attribute& a, const Attribute& b) {
  if (a.kind_ != b.kind_ || a.bits_ != b.bits_ || a.object_type_ != b.object_type_) return false;
  if (a.payload_ == b.payload_) return true;
  const auto same = [&]<class T>() { return a.payload<T>(a.kind_) == b.payload<T>(a.kind_); };
  switch (a.kind_) {
    case Kind::String:
      return same.operator()<std::string>();
    case Kind::Shape:
      return same.operator()<Shape>();
    case Kind::List:
      return same.operator()<std::vector<Attribute>>();
    case Kind::Tensor:
      return identical(a.as<Tensor>(), b.as<Tensor>());
    case Kind::Function: {
      const auto& first = a.payload<FunctionName>(Kind::Function);
      const auto& second = b.payload<FunctionName>(Kind::Function);
      return first.name == second.name && first.attributes == second.attributes;
    }
    case Kind::Object:
      return a.object_type_->equal(a.payload_.get(), b.payload_.get());
    default:
      return false;
  }
}

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}
Attributes::Attributes(const Attributes&) = default;
Attributes::Attributes(Attributes&&) noexcept = default;
Attributes& Attributes::operator=(const Attributes&) = default;
Attributes& Attributes::operator=(Attributes&&) noexcept = default;
Attributes::~Attributes() = default;

const Attribute* Attributes::find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  return entry == entries_.end() ? nullptr : &entry->second;
}

const Attribute& Attributes::at(std::string_view name) const {
  if (const Attribute* attribute = find(name)) return *attribute;
  std::vector<std::string> names;
  for (const auto& [present, value] : entries_) names.push_back(present);
  fail("attribute '{}' is missing (present: {})", name, names.empty() ? "none" : to_text(names));
}

template <class T>
T Attributes::get(std::string_view name) const {
  const Attribute& attribute = at(name);
  try {
    return attribute.as<T>();
  } catch (const Error& error) {
    throw error.within(format("attribute '{}'", name));
  }
}

void Attributes::refuse_object(std::string_view name) {
  fail(ErrorCode::Internal, "attribute '{}' holds another kind of value", name);
}

void Attributes::set(std::string_view name, Attribute value) {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  if (entry == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    entry->second = std::move(value);
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

Attributes Attributes::with(std::string_view name, Attribute value) const {
  Attributes copy = *this;
  copy.set(name, std::move(value));
  return copy;
}

bool operator==(const Attributes& a, const Attributes& b) {
  return a.entries_.size() == b.entries_.size() &&
         std::ranges::all_of(a, [&](const Attributes::Entry& entry) {
           const Attribute* other = b.find(entry.first);
           return other != nullptr && *other == entry.second;
         });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define WEIR_READABLE_AS(T)            \
  template T Attribute::as<T>() const; \
  template T Attributes::get<T>(std::string_view) const;
#define WEIR_READABLE_WITH_LISTS_AS(T) WEIR_READABLE_AS(T) WEIR_READABLE_AS(std::vector<T>)
// NOLINTEND(bugprone-macro-parentheses)
WEIR_READABLE_WITH_LISTS_AS(int64_t)
WEIR_READABLE_WITH_LISTS_AS(double)
WEIR_READABLE_WITH_LISTS_AS(float)
WEIR_READABLE_WITH_LISTS_AS(bool)
WEIR_READABLE_WITH_LISTS_AS(std::string)
WEIR_READABLE_WITH_LISTS_AS(DType)
WEIR_READABLE_WITH_LISTS_AS(Shape)
WEIR_READABLE_WITH_LISTS_AS(Tensor)
WEIR_READABLE_WITH_LISTS_AS(FunctionName)
WEIR_READABLE_WITH_LISTS_AS(Subgraph)
WEIR_READABLE_AS(int)
WEIR_READABLE_AS(Dims)
WEIR_READABLE_AS(std::vector<Attribute>)

}  // namespace weir
