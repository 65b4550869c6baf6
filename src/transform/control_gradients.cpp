#include <algorithm>

#include "ops/elementwise_primitives.h"
#include "ops/list.h"
#include "ops/products.h"
#include "ops/scan.h"
#include "ops/vocabulary.h"
#include "transform/gradient.h"
#include "transform/pullback.h"

namespace weir {
namespace {

/// A gradient that is summed over a loop is kept for every trip up to this size, so that its products can be
/// lifted out of the loop as one. A larger one is added up as the loop goes.
constexpr int64_t kMaxStackedBytes = int64_t{32} << 20;

Expr or_zero(Expr gradient, Expr of) { return gradient ? gradient : zero_gradient(of); }

/// As `or_zero`, and known to have the shape of `of`, which a fixed-shape loop needs.
Expr shaped(Expr gradient, Expr of) {
  return of.dtype() == DType::List ? or_zero(gradient, of)
                                   : ops::ensure_shape(or_zero(gradient, of), of.shape());
}

/// Positions among a loop's inputs, less the first, which steers it.
std::vector<int> positions_where(int first, int last, FunctionRef<bool(int)> holds) {
  std::vector<int> positions;
  for (int i = first; i < last; ++i) {
    if (holds(i)) positions.push_back(i);
  }
  return positions;
}

/// A gradient may reach any carried value through the trips before, so all of those are followed.
std::vector<bool> wanted_in_body(const Backward& op, int carried) {
  std::vector<bool> wanted;
  for (int i = 1; i < std::ssize(op.inputs()); ++i) wanted.push_back(i <= carried || op.wants(i));
  return wanted;
}

bool fits_stacked(Expr x, Expr trips) {
  if (!trips.is_constant() || !x.type().is_plannable()) return false;
  const int64_t bytes = x.dims().product() * static_cast<int64_t>(element_size(x.dtype()));
  return bytes <= kMaxStackedBytes / std::max<int64_t>(trips.to_int(), 1);
}

/// What a loop's tape holds because computing it again would cost more: each product, with the terms that
/// are added to it.
std::vector<Value> costly_values(const Subgraph& body) {
  std::vector<Value> values;
  for (const Node* node : Region::whole(body).nodes()) {
    if (node->primitive != &prim::kMatMul || !node->type().is_plannable()) continue;
    Value value = node->output();
    while (value.uses().size() == 1) {
      const Node& user = *value.uses().front().node;
      if (user.primitive != &prim::of(ElementOp::Add) || user.type().shape != value.type().shape) break;
      value = user.output();
    }
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return values;
}

}  // namespace

Exprs if_gradient(const Backward& op) {
  const auto count = static_cast<int>(op.inputs().size());
  const std::vector<int> wanted = positions_where(1, count, [&](int i) { return op.wants(i); });
  Exprs output_gradients;
  for (int i = 0; i < std::ssize(op.outputs()); ++i)
    output_gradients.push_back(op.has_gradient(i) ? op.gradient(i) : Expr());
  const auto through = [&](const Graph& branch, int first) {
    const int last = first + static_cast<int>(branch.inputs().size());
    std::vector<bool> is_wanted;
    for (int i = first; i < last; ++i) is_wanted.push_back(op.wants(i));
    const Exprs own = Pullback(op.builder(), branch, op.inputs().sub(first, last), is_wanted, false)
                          .backward(output_gradients);
    Exprs gradients;
    for (const int i : wanted)
      gradients.push_back(or_zero(i >= first && i < last ? own[i - first] : Expr(), op.input(i)));
    return gradients;
  };
  const auto yes = op.attributes().get<Subgraph>("then");
  const auto no = op.attributes().get<Subgraph>("else");
  const Exprs chosen = ops::cond(
      op.input(0), [&] { return through(*yes, 1); },
      [&] { return through(*no, 1 + static_cast<int>(yes->inputs().size())); });
  Exprs gradients(count);
  for (size_t i = 0; i < wanted.size(); ++i) gradients[wanted[i]] = chosen[i];
  return gradients;
}

Exprs scan_with_tape(const Node& node, const Exprs& inputs) {
  const ScanParts scan(node);
  const size_t rows_end = 1 + scan.carried + scan.sequences;
  Region taped = Region::whole(scan.body);
  for (const Value value : costly_values(scan.body)) taped.outputs.push_back(value);
  const auto trip = [&](const Exprs& carried, const Exprs& rows) {
    Exprs arguments = carried;
    arguments.append(rows);
    arguments.append(inputs.sub(rows_end));
    Exprs outputs = inputs[0].builder().replay(taped, arguments);
    outputs.append(carried);
    return outputs;
  };
  return ops::counted_loop(inputs[0], inputs.sub(1, 1 + scan.carried), inputs.sub(1 + scan.carried, rows_end),
                           trip);
}

Exprs scan_gradient(const Backward& op) {
  const ScanParts scan(op.node());
  const Expr trips = op.input(0);
  const Exprs inputs = op.inputs().sub(1);
  const int results = op.node().output_count();
  const int rows_end = scan.carried + scan.sequences;
  const auto count = static_cast<int>(inputs.size());
  const auto carried =
      positions_where(0, scan.carried, [&](int i) { return is_differentiable(inputs[i].type()); });
  const auto items = positions_where(scan.carried, results, [&](int i) { return op.has_gradient(i); });
  const auto is_stacked = [&](int i) { return i < rows_end || fits_stacked(inputs[i], trips); };
  const auto stacked =
      positions_where(scan.carried, count, [&](int i) { return op.wants(i + 1) && is_stacked(i); });
  const auto summed =
      positions_where(rows_end, count, [&](int i) { return op.wants(i + 1) && !is_stacked(i); });

  Exprs initial;
  for (const int i : carried) initial.push_back(shaped(op.gradient(i), inputs[i]));
  for (const int i : summed) initial.push_back(zero_gradient(inputs[i]));
  const std::vector<Value> costly = costly_values(scan.body);
  Exprs sequences = op.outputs().sub(results + costly.size());
  sequences.append(inputs.sub(scan.carried, rows_end));
  for (const int i : items) sequences.push_back(ops::ensure_shape(op.gradient(i), op.output(i).shape()));
  sequences.append(op.outputs().sub(results, results + costly.size()));
  for (Expr& sequence : sequences) sequence = ops::reverse(sequence, {0});

  const Exprs scanned =
      ops::counted_loop(trips, initial, sequences, [&](const Exprs& totals, const Exprs& rows) {
        Exprs arguments = rows.sub(0, rows_end);
        arguments.append(inputs.sub(rows_end));
        Exprs output_gradients(results);
        for (size_t i = 0; i < carried.size(); ++i) output_gradients[carried[i]] = totals[i];
        for (size_t i = 0; i < items.size(); ++i) output_gradients[items[i]] = rows[rows_end + i];
        Pullback::Known known;
        for (size_t i = 0; i < costly.size(); ++i) known[costly[i].node] = rows[rows_end + items.size() + i];
        const Exprs own =
            Pullback(op.builder(), *scan.body, arguments, wanted_in_body(op, scan.carried), false, known)
                .backward(output_gradients);
        Exprs outputs;
        for (const int i : carried) outputs.push_back(shaped(own[i], arguments[i]));
        for (const int i : summed) outputs.push_back(add_gradients(totals[outputs.size()], own[i]));
        for (const int i : stacked) outputs.push_back(shaped(own[i], arguments[i]));
        return outputs;
      });

  Exprs gradients(count + 1);
  auto result = scanned.begin();
  for (const int i : carried) gradients[i + 1] = *result++;
  for (const int i : summed) gradients[i + 1] = *result++;
  for (const int i : stacked)
    gradients[i + 1] = i < rows_end ? ops::reverse(*result++, {0}) : ops::sum(*result++, {0});
  return gradients;
}

/// The tape is the number of trips, then a list for each carried value.
Exprs while_with_tape(const Node& node, const Exprs& inputs) {
  Builder& builder = inputs[0].builder();
  const auto body = node.attributes.get<Subgraph>("body");
  const size_t carried = node.output_count();
  Exprs initial = inputs.sub(0, 1 + carried);
  initial.push_back(builder.index(0));
  for (size_t i = 0; i < carried; ++i)
    initial.push_back(ops::list_reserve(builder.index(0), node.type(static_cast<int>(i)).dtype, {}));
  const auto trip = [&](const Exprs& values) {
    Exprs arguments = values.sub(1, 1 + carried);
    arguments.append(inputs.sub(1 + carried));
    Exprs next = builder.replay(*body, arguments);
    const Expr count = values[1 + carried];
    next.push_back(count + 1.0);
    for (size_t i = 0; i < carried; ++i)
      next.push_back(ops::list_set(values[2 + carried + i], count, arguments[i], true));
    return next;
  };
  return ops::while_loop(initial, [](const Exprs& values) { return values[0]; }, trip).sub(1);
}

Exprs while_gradient(const Backward& op) {
  const auto body = op.attributes().get<Subgraph>("body");
  const int carried = op.node().output_count();
  const Exprs inputs = op.inputs().sub(1);
  const auto followed = positions_where(0, static_cast<int>(inputs.size()), [&](int i) {
    return i < carried ? is_differentiable(op.output(i).type()) : op.wants(i + 1);
  });
  Exprs initial{op.output(carried)};
  for (const int i : followed) initial.push_back(i < carried ? op.gradient(i) : zero_gradient(inputs[i]));
  const auto trip = [&](const Exprs& values) {
    Exprs next{values[0] - 1.0};
    Exprs arguments = inputs;
    for (int i = 0; i < carried; ++i) {
      arguments[i] =
          ops::assume_type(ops::list_get(op.output(carried + 1 + i), next[0]), body->inputs()[i].type());
    }
    Exprs output_gradients(1 + carried);
    for (size_t i = 0; i < followed.size() && followed[i] < carried; ++i)
      output_gradients[1 + followed[i]] = values[1 + i];
    const Exprs own = Pullback(op.builder(), *body, arguments, wanted_in_body(op, carried), false)
                          .backward(output_gradients);
    for (const int i : followed)
      next.push_back(i < carried ? shaped(own[i], arguments[i]) : add_gradients(values[next.size()], own[i]));
    return next;
  };
  const auto has_trips_left = [](const Exprs& values) { return ops::greater(values[0], like(values[0], 0)); };
  const Exprs last = ops::while_loop(initial, has_trips_left, trip);
  Exprs gradients(inputs.size() + 1);
  for (size_t i = 0; i < followed.size(); ++i) gradients[followed[i] + 1] = last[i + 1];
  return gradients;
}

Exprs deferred_gradient(const Backward& op) {
  const size_t count = op.inputs().size();
  const auto wanted = positions_where(0, static_cast<int>(count), [&](int i) { return op.wants(i); });
  const auto seeded = positions_where(0, op.node().output_count(), [&](int i) { return op.has_gradient(i); });
  const Tracer backward = [=, forward = op.attributes().object<Tracer>("tracer")](Builder& builder,
                                                                                  const Exprs& given) {
    Exprs xs;
    for (const int i : wanted) xs.push_back(given[i]);
    const auto function = [&](const Exprs& variables) {
      Exprs arguments = given.sub(0, count);
      for (size_t i = 0; i < wanted.size(); ++i) arguments[wanted[i]] = variables[i];
      const Exprs all = forward(builder, arguments);
      Exprs outputs;
      for (const int i : seeded) outputs.push_back(all[i]);
      return outputs;
    };
    return pull_back(xs, function, given.sub(count));
  };
  Exprs operands = op.inputs();
  for (const int i : seeded) operands.push_back(op.gradient(i));
  std::vector<ValueType> types;
  for (const int i : wanted) types.push_back(op.input(i).type().without_value());
  const Exprs results = ops::defer(op.builder(), backward, operands, types, false);
  Exprs gradients(count);
  for (size_t i = 0; i < wanted.size(); ++i) gradients[wanted[i]] = results[i];
  return gradients;
}

}  // namespace weir
