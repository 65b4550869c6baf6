#pragma once

#include <span>
#include <vector>

#include "transform/op_table.h"

/// What an op's signature says of a node that a user is about to add.
namespace weir {

/// The argument that each of `input_count` inputs belongs to. A repeated argument whose count no attribute
/// gives takes the inputs that the others leave. Throws if there are too many or too few.
std::vector<const OpArgument*> match_arguments(const OpSignature& signature, const Attributes& attributes,
                                               size_t input_count);

/// The attributes as the kinds that the signature lists: a type from its name, a shape from a list, a list
/// from one element. Refuses a name that it does not list, and a value of the wrong kind.
Attributes conform_attributes(const OpSignature& signature, const Attributes& given);

/// Sets the attributes that only repeat the inputs' element types and numbers, where they are not set.
void add_implied_attributes(const OpSignature& signature, std::span<const DType> inputs,
                            Attributes& attributes);

/// Leaves out optional outputs, unless all are.
int default_output_count(const OpSignature& signature, const Node& node);

/// Whether only the lowering can tell how many outputs there are.
inline bool has_open_outputs(const OpSignature& signature) {
  return !signature.outputs.empty() && signature.outputs.back().is_variadic;
}

}  // namespace weir
