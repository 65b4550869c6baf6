#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/file.h"
#include "base/function_ref.h"
#include "tf_api/status.h"
#include "transform/source.h"

struct TF_Function {
  std::string name;
  /// A FunctionDef.
  std::string message;
};

namespace weir::tf_api {

/// Null if Weir lacks it.
const Op* find_op(std::string_view name);
/// As the signature spells it, such as "list(int)". Empty if there is no such attribute.
std::string_view attribute_kind(const OpSignature& signature, std::string_view name);
/// How many values one of a node's named arguments stands for.
int argument_length(const Node& node, std::string_view name, bool is_input);
/// Throws for a kind that is not one of TensorFlow's. That of a list is its items'.
TF_AttrType attribute_type(std::string_view kind);
std::string_view function_name(std::string_view function_def);

/// The attributes of a node being described. Setters have no status, so the first failure is kept for later.
struct Settings {
  Attributes values;
  /// As `Node::unknown_fields`: the attributes that say more than an `Attribute` holds.
  std::string spellings;
  TF_Status failure;

  void set(const char* name, FunctionRef<Attribute()> make) noexcept;
  /// From an AttrValue.
  void set_encoded(const char* name, std::string_view message);
  void set_type(const char* name, TF_DataType dtype);
  void set_types(const char* name, const TF_DataType* dtypes, int count);
  void set_strings(const char* name, const void* const* strings, const size_t* lengths, int count);
  void set_shapes(const char* name, const int64_t* const* dims, const int* ranks, int count);
  void set_ints(const char* name, const int64_t* numbers, int count);
  void set_floats(const char* name, const float* numbers, int count);
  void set_bools(const char* name, const unsigned char* flags, int count);
};

/// The functions of a graph or of an eager context. Its owner locks it.
class Library {
 public:
  /// Throws if another function has the name.
  void add(const SharedBytes& function_def);
  void remove(std::string_view name);
  const std::map<std::string, SharedBytes, std::less<>>& functions() const { return functions_; }
  /// The field of a GraphDef that holds the functions.
  std::string encoded() const;
  /// Lowers TensorFlow's ops, and the functions that there are now.
  const std::shared_ptr<Source>& source();
  /// The same, for one program: a source keeps every region that it has scheduled.
  std::shared_ptr<Source> new_source();

  /// A node with no edges that applies an op or one of the functions, with defaults and implied attributes
  /// filled in.
  Node make_node(const std::string& op, const std::string& name, const Settings& settings,
                 std::span<const DType> inputs) const;

 private:
  std::map<std::string, SharedBytes, std::less<>> functions_;
  std::shared_ptr<Source> source_;
};

}  // namespace weir::tf_api
