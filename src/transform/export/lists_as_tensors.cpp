#include <algorithm>
#include <map>

#include "base/check.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/list.h"
#include "ops/primitive.h"
#include "ops/vocabulary.h"
#include "transform/export/translation.h"

namespace weir {
namespace {

bool is_list(Value value) { return value.type().dtype == DType::List; }

/// What is known of the items that a new list comes to hold, found by following it to where it is written.
ListType eventual_type(Value list) {
  ListType type = *list.type().list;
  while (!list.type().list->has_elements) {
    const auto use = std::ranges::find_if(list.uses(), [](const Use& use) {
      const Node& user = *use.node;
      if (user.primitive == &prim::kWhile) return use.index <= user.output_count();
      return use.index == 0 && user.output_count() == 1 && is_list(user.output());
    });
    if (use == list.uses().end()) return type;
    list = use->node->output(use->node->primitive == &prim::kWhile ? use->index - 1 : 0);
  }
  return *list.type().list;
}

/// A dimension that is not known starts empty, and the first write widens it.
Expr reserve(const Node& node, const Exprs& in) {
  const ListType type = eventual_type(node.output());
  if (!type.element_shape.has_rank() || !is_numeric(type.dtype))
    unsupported("a list of {}{}", type.dtype, type.element_shape);
  Dims dims = type.element_shape.dims();
  std::ranges::replace(dims, kUnknownDim, 0);
  Builder& builder = in[0].builder();
  return ops::broadcast_to(builder.scalar(0, type.dtype), ops::join_ints({in[0], builder.ints(dims)}));
}

/// `list` with `rows` at the vector `positions`.
Expr write_rows(const Node& node, Expr list, Expr positions, Expr rows) {
  Builder& builder = list.builder();
  const bool grows = node.attributes.get<bool>("grows");
  Exprs growth = builder.index(0);
  if (grows) {
    const Expr needed = ops::reduce(Reduction::Max, positions, {0}) + 1;
    growth[0] = ops::relu(needed - ops::dim_of(list, 0));
  }
  for (int axis = 1; axis < rows.rank(); ++axis)
    growth.push_back(ops::dim_of(rows, axis) - ops::dim_of(list, axis));
  if (!std::ranges::all_of(growth, [](Expr amount) { return amount.is_all(0); })) {
    Dims dims = rows.dims();
    dims[0] = grows ? kUnknownDim : list.dims()[0];
    list = ops::ensure_shape(
        ops::pad(list, builder.ints(Dims::filled(rows.rank(), 0)), ops::join_ints(growth)), dims);
  }
  return ops::scatter_nd(list, ops::expand_dims(positions, {1}), rows);
}

/// Rows have one shape, so items that may differ in theirs must not be read one by one.
void require_uniform_items(Value list) {
  const bool is_from_tensor = list.node->primitive == &prim::kListUnstack;
  const bool is_only_read =
      list.node->primitive == &prim::kParameter && std::ranges::none_of(list.uses(), [](const Use& use) {
        return use.node->output_count() == 0 || is_list(use.node->output());
      });
  if (!is_from_tensor && !is_only_read && !list.type().list->element_shape.is_static())
    fail(ErrorCode::FailedPrecondition,
         "the list's items may differ in shape: give the shapes of the inputs");
}

Expr read_rows(const Node& node, const Exprs& in) {
  if (node.op == "list_get") require_uniform_items(node.input(0));
  return ops::gather(in[0], in[1], 0);
}

Expr insert(const Node& node, const Exprs& in) {
  require_uniform_items(node.output());
  Builder& builder = in[0].builder();
  const Expr position = ops::join_ints(in[1]);
  return ops::concat({ops::slice(in[0], {0}, builder.ints({0}), position, {1}), ops::expand_dims(in[2], {0}),
                      ops::slice(in[0], {0}, position, builder.ints({ops::kPastEnd}), {1})},
                     0);
}

Exprs concat_items(const Node& node, const Exprs& in) {
  require_uniform_items(node.input(0));
  const int axis = normalize_axis(node.attributes.get<int64_t>("axis"), in[0].rank() - 1);
  return {ops::merge_axes(ops::move_axis(in[0], 0, axis), axis, axis + 2),
          ops::broadcast_to(ops::dim_of(in[0], axis + 1), ops::join_ints(ops::dim_of(in[0], 0)))};
}

Exprs on_tensors(Builder& builder, const Node& node, const Exprs& in) {
  const std::string& op = node.op;
  if (op == "list_reserve") return reserve(node, in);
  if (op == "list_unstack" || op == "list_stack") return in[0];
  if (op == "list_length") return ops::dim_of(in[0], 0);
  if (op == "list_get" || op == "list_gather") return read_rows(node, in);
  if (op == "list_set") return write_rows(node, in[0], ops::join_ints(in[1]), ops::expand_dims(in[2], {0}));
  if (op == "list_scatter") return write_rows(node, in[0], in[1], in[2]);
  if (op == "list_insert") return insert(node, in);
  if (op == "list_concat") return concat_items(node, in);
  if (op == "list_add") return in[0] + in[1];
  if (op == "assume_type") return in[0];
  if (std::ranges::any_of(node.inputs(), is_list) || (node.output_count() > 0 && is_list(node.output())))
    unsupported("exporting this op on a list");
  return builder.replay(node, in);
}

}  // namespace

std::shared_ptr<Graph> lists_as_tensors(const Subgraph& graph) {
  if (std::ranges::any_of(graph->inputs(), is_list) || std::ranges::any_of(graph->outputs(), is_list))
    unsupported("exporting a list as an input, an output or state");
  return translate(graph, &on_tensors);
}

}  // namespace weir
