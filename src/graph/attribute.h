#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/tensor.h"

namespace weir {

class Graph;
struct FunctionName;

/// The body of a branch or a loop. It has no free values: what it needs from outside is among its inputs.
using Subgraph = std::shared_ptr<const Graph>;

/// One typed, immutable value on a node. Copies are cheap.
class Attribute {
 public:
  enum class Kind : uint8_t {
    None,
    Int,
    Float,
    Bool,
    String,
    Type,
    Shape,
    Tensor,
    Function,
    Graph,
    List,
    Object
  };

  Attribute() = default;
  // NOLINTBEGIN(google-explicit-constructor): attributes are written as their values.
  Attribute(int64_t value);
  Attribute(int value) : Attribute(int64_t{value}) {}
  Attribute(double value);
  Attribute(bool value);
  Attribute(std::string value);
  Attribute(const char* value) : Attribute(std::string(value)) {}
  Attribute(DType value);
  Attribute(const Shape& value);
  Attribute(Tensor value);
  Attribute(FunctionName value);
  Attribute(Subgraph value);
  Attribute(std::vector<Attribute> values);
  /// A list of ints.
  Attribute(const Dims& values);
  template <class T>
  Attribute(const std::vector<T>& values) : Attribute(std::vector<Attribute>(values.begin(), values.end())) {}
  // NOLINTEND(google-explicit-constructor)

  /// Any C++ value, for core nodes. Two are equal if `T` has `==` and says so, else if they are one object.
  template <class T>
  static Attribute object(T value) {
    return {std::make_shared<const T>(std::move(value)), &kObjectType<T>};
  }
  /// Null unless this was made by `object<T>`.
  template <class T>
  const T* object_if() const {
    return object_type_ == &kObjectType<T> ? static_cast<const T*>(payload_.get()) : nullptr;
  }

  Kind kind() const { return kind_; }
  explicit operator bool() const { return kind_ != Kind::None; }

  /// The value as int64_t, int, double, float, bool, std::string, DType, Shape, Tensor, FunctionName,
  /// Subgraph, Dims, or a std::vector of those or of Attribute. Ints and bools stand for each other, and
  /// for floats. Any other mismatch is an error that says what is there.
  template <class T>
  T as() const;

  friend bool operator==(const Attribute& a, const Attribute& b);

 private:
  struct ObjectType {
    bool (*equal)(const void*, const void*);
  };
  template <class T>
  static bool objects_equal(const void* a, const void* b) {
    if constexpr (std::equality_comparable<T>) {
      return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    } else {
      return a == b;
    }
  }
  // Not const, so that no linker merges the tags of two types.
  template <class T>
  static inline ObjectType kObjectType{objects_equal<T>};  // NOLINT(readability-identifier-naming)

  Attribute(std::shared_ptr<const void> object, const ObjectType* type)
      : kind_(Kind::Object), payload_(std::move(object)), object_type_(type) {}
  template <class T>
  const T& payload(Kind expected) const;

  Kind kind_ = Kind::None;
  int64_t bits_ = 0;
  std::shared_ptr<const void> payload_;
  const ObjectType* object_type_ = nullptr;
};

std::string to_string(Attribute::Kind kind);

/// Attributes by name, in the order in which they were set.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes();
  Attributes(std::initializer_list<Entry> entries);
  Attributes(const Attributes&);
  Attributes(Attributes&&) noexcept;
  Attributes& operator=(const Attributes&);
  Attributes& operator=(Attributes&&) noexcept;
  ~Attributes();

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  /// Throws if there is none, listing those that there are.
  const Attribute& at(std::string_view name) const;
  /// `at(name).as<T>()`, with the name in any error.
  template <class T>
  T get(std::string_view name) const;
  template <class T>
  T get_or(std::string_view name, T fallback) const {
    return has(name) ? get<T>(name) : std::move(fallback);
  }
  template <class T>
  const T& object(std::string_view name) const {
    const T* value = at(name).object_if<T>();
    if (value == nullptr) refuse_object(name);
    return *value;
  }

  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);
  /// A copy in which `name` is set.
  Attributes with(std::string_view name, Attribute value) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  friend bool operator==(const Attributes& a, const Attributes& b);

 private:
  [[noreturn]] static void refuse_object(std::string_view name);

  std::vector<Entry> entries_;
};

/// Names a function of the graph's library.
struct FunctionName {
  std::string name;
  Attributes attributes;
};

}  // namespace weir
