#pragma once

#include "transform/export/rules.h"

namespace weir {

/// The rule that says a primitive in terms of others, for a format that lacks it or some form of it. Or null.
/// Every format must have the plainest primitives, such as add, exp, select, reshape, slice and gather.
const ExportRule* find_spelling(std::string_view primitive);

/// Whether an effect changes no result of a step that succeeds: a check of the inputs, or a message. Throws
/// if it stands for a path that Weir could not build.
bool may_be_left_out(const Node& effect);

// Parts of rules, which formats share.

/// The index of a gather or a scatter with no negative entries. Those count from the end of `size`.
Expr wrapped_indices(Expr indices, Expr size);
/// The same for `indices` whose last axis addresses the axes of `x` from `first` on.
Expr wrapped_nd_indices(Expr indices, Expr x, int first);

// The families of `find_spelling`.
std::span<const ExportRule> arithmetic_spellings();
std::span<const ExportRule> array_spellings();
std::span<const ExportRule> layer_spellings();

}  // namespace weir
