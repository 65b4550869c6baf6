#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/expr.h"

namespace weir {

class OpContext;

/// What the lowering driver must know of an op without lowering it.
enum class OpRole : uint8_t {
  Plain,
  /// Writes the node's own variable if it has one, else input 0's cell and any other handle's or reference's.
  Writes,
  /// Any output may be a handle or reference that came in, so references are passed on unread.
  Forwards,
  /// Runs the functions or graphs among its attributes, whose inputs match the node's last inputs.
  Calls,
};

/// One op of a format: a signature and a lowering.
///
///     Split(axis: int32, value: T) -> (output: num_split*T) {num_split: int, T: type}
///     Assign(ref: &T, value: T) -> (output_ref: &T) {T: type, use_locking: bool = true}
///     Conv(X: T, W, B?) -> (Y: T) {group: int = 1, pads: list(int), auto_pad: string = 'NOTSET'}
///
/// An argument's type is optional. It is an element type, an attribute that holds a type or a list of types,
/// or a name shared with an input. `N*` repeats it by an int attribute, `...` after a last argument's name
/// repeats it freely, `?` makes it optional, and `&` marks a reference. A node with an attribute that is not
/// listed is refused, unless its name starts with an underscore. Defaults are numbers, `true` and `false`,
/// quoted strings, element types, `unknown` for a shape, and bracketed lists.
struct OpDef {
  std::string_view signature;
  Exprs (*lower)(OpContext&) = nullptr;
  OpRole role = OpRole::Plain;

  std::string_view name() const { return signature.substr(0, signature.find('(')); }
};

struct OpArgument {
  std::string name;
  std::string type;
  std::string count_attribute;
  bool is_optional = false;
  bool is_variadic = false;
  bool is_reference = false;
};

struct OpSignature {
  std::vector<OpArgument> inputs;
  std::vector<OpArgument> outputs;
  /// Each attribute's name, and its kind as written.
  std::vector<std::pair<std::string, std::string>> attributes;
  Attributes defaults;

  static OpSignature parse(std::string_view text);

  /// The attribute as set on `node`, else its default, else null.
  const Attribute* find_attribute(const Node& node, std::string_view name) const;
  /// How many values `argument` stands for on `node`. One for a variadic argument.
  int count(const OpArgument& argument, const Node& node) const;
  /// The argument that value `index` of `arguments` belongs to, or null, and the value's place within it.
  std::pair<const OpArgument*, int> locate(const std::vector<OpArgument>& arguments, const Node& node,
                                           int index) const;
  /// The element type of an output, as far as the signature and the node's attributes tell it.
  DType output_dtype(const Node& node, int index) const;
};

struct Op {
  const OpDef* def = nullptr;
  OpSignature signature;
};

/// The ops of one format. A signature is parsed when its op is first looked up, from any thread.
class OpTable {
 public:
  /// The definitions must outlive the table.
  explicit OpTable(std::initializer_list<std::span<const OpDef>> families);
  ~OpTable();

  const Op* find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  struct Entry;
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace weir
