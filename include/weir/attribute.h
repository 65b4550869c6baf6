#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weir/export.h"
#include "weir/tensor.h"

/// Building, running and editing graphs. `weir/weir.h` makes these names part of `weir`.
namespace weir::graphs {

class Graph;
struct FunctionName;

/// One typed, immutable setting of a node. Copies are cheap.
class WEIR_API Attribute {
 public:
  /// `Opaque` is something that a file holds and Weir only keeps.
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
    Opaque
  };

  /// With no value set.
  Attribute() = default;
  // NOLINTBEGIN(google-explicit-constructor): attributes are written as their values.
  Attribute(int64_t value);
  Attribute(int value) : Attribute(int64_t{value}) {}
  Attribute(double value);
  Attribute(bool value);
  Attribute(const std::string& value);
  Attribute(const char* value) : Attribute(std::string(value)) {}
  Attribute(DType value);
  Attribute(const Shape& value);
  Attribute(const Tensor& value);
  Attribute(const FunctionName& value);
  /// The graph as it is now, from its inputs to its outputs.
  Attribute(const Graph& value);
  Attribute(const std::vector<Attribute>& values);
  /// A list of ints.
  Attribute(const Dims& values) : Attribute(std::vector<Attribute>(values.begin(), values.end())) {}
  template <class T>
  Attribute(const std::vector<T>& values) : Attribute(std::vector<Attribute>(values.begin(), values.end())) {}
  /// With no value set, if there is none.
  template <class T>
  Attribute(const std::optional<T>& value) : Attribute(value ? Attribute(*value) : Attribute()) {}
  // NOLINTEND(google-explicit-constructor)

  Kind kind() const;
  explicit operator bool() const { return kind() != Kind::None; }

  /// The value as int64_t, int, double, float, bool, std::string, DType, Shape, Tensor, FunctionName, Graph
  /// (a copy), or a std::vector of those or of Attribute. With no value set, a list is empty. Any other
  /// mismatch is an error that says what is there.
  template <class T>
  T as() const {
    if constexpr (requires(T list) { list.emplace_back(); }) {
      T values;
      for (const Attribute& element : elements()) values.push_back(element.as<typename T::value_type>());
      return values;
    } else if constexpr (std::is_same_v<T, Attribute>) {
      return *this;
    } else {
      return single<T>();
    }
  }

  bool operator==(const Attribute& other) const;

 private:
  friend struct Access;
  struct Impl;

  std::vector<Attribute> elements() const;
  template <class T>
  WEIR_API T single() const;

  std::shared_ptr<const Impl> impl_;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

/// Names a function of a file's library.
struct FunctionName {
  std::string name;
  Attributes attributes;
};

}  // namespace weir::graphs
