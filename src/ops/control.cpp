#include "ops/control.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/check.h"
#include "ops/builder_state.h"
#include "ops/elementwise.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/scan.h"

namespace weir {
namespace {

/// A loop with more trips than this stays a loop.
constexpr int kMaxUnrolledTrips = 3;

/// A body is traced a few times for each loop around it, so the time to trace doubles with each level.
constexpr int kMaxLoopNesting = 12;

using ResultTypes = std::vector<ValueType>;

struct DeclaredResults {
  ResultTypes types;
};

void infer_declared(Inference& in) { in.results = in.attributes().object<DeclaredResults>("results").types; }

Attributes control_attributes(ResultTypes results, bool has_effects) {
  Attributes attributes{{"results", Attribute::object(DeclaredResults{std::move(results)})}};
  if (has_effects) attributes.set("has_effects", true);
  return attributes;
}

bool same_value(Expr a, Expr b) {
  return a == b || (a && b && same_constant(a.type().constant, b.type().constant));
}

/// A missing value has no shape to promise, but it does not hide the other's element type.
ValueType widen_to_fit(const ValueType* type, Expr value) {
  if (type != nullptr && value) return widen(*type, value.type());
  if (type != nullptr) return {type->dtype};
  return value ? ValueType{value.type().dtype} : ValueType{};
}

Expr as_flag(Expr predicate) {
  if (predicate.type().dtype == DType::Unknown) return predicate;
  check(predicate.dtype() == DType::Bool, "a condition must be a boolean, but is {}", predicate.type());
  return ops::reshape(predicate, Dims{});
}

/// What one path gave and wrote. Its writes have been rolled back.
struct Path {
  Exprs results;
  /// By cell id.
  std::map<int64_t, Expr> writes;
  std::optional<Error> error;
};

Path trace_path(Builder& builder, const Builder::Checkpoint& start, FunctionRef<Exprs()> trace) {
  Path path;
  try {
    path.results = trace();
    for (const Expr& handle : builder.cells_written_since(start)) {
      path.writes[builder.cell_id(handle)] = builder.peek(handle);
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::ResourceExhausted) {
      builder.roll_back(start);
      throw;
    }
    path.error = error;
  } catch (...) {
    builder.roll_back(start);
    throw;
  }
  // The effects belong to the path's own graph, and stay.
  builder.roll_back({start.writes, builder.checkpoint().effects, start.cells});
  return path;
}

/// An equal value that outlives the graph that `value` was made in.
Expr outside(Builder& builder, Expr value) {
  return value && value.is_constant() ? builder.constant(value.constant()) : value;
}

/// Builds a loop in which only the values that really change are carried, with the tightest types that hold
/// on every trip. It starts by assuming that nothing changes, and traces again while that proves wrong.
class LoopBuilder {
 public:
  using Trip = FunctionRef<Exprs(const Exprs&)>;

  LoopBuilder(Expr start, const Exprs& initial) : builder_(start.builder()), start_(start) {
    for (const Expr& value : initial) slots_.push_back({value});
    value_count_ = initial.size();
  }

  Exprs build(Trip trip) {
    while (true) {
      Builder::Scope scope(builder_);
      Exprs current;
      for (const Slot& slot : slots_)
        current.push_back(slot.type ? builder_.parameter(*slot.type) : slot.initial);
      const Path path = trace_path(builder_, builder_.checkpoint(), [&] {
        for (size_t i = value_count_; i < slots_.size(); ++i) {
          builder_.write(handle_of(builder_, slots_[i].cell), current[i]);
        }
        return trip(current.sub(0, value_count_));
      });
      if (path.error) {
        scope.suspend();
        ops::assert_that(ops::invert(start_), path.error->code(), path.error->what());
        return results({});
      }
      const Exprs next = next_values(path, current);
      if (widen_slots(current, next)) continue;

      Exprs outputs{as_flag(path.results[0])};
      for (size_t i = 0; i < slots_.size(); ++i) {
        if (slots_[i].type) outputs.push_back(next[i]);
      }
      return results(add_node(scope.finish(outputs)));
    }
  }

 private:
  struct Slot {
    Expr initial;
    int64_t cell = -1;
    /// Set once the value is known to change.
    std::optional<ValueType> type;
  };

  /// One for each slot. Gives a slot to each cell that is written for the first time.
  Exprs next_values(const Path& path, Exprs& current) {
    check(path.results.size() == value_count_ + 1, "a loop takes {} values, but its body gives {}",
          value_count_, path.results.size() - 1);
    for (const auto& [cell, value] : path.writes) {
      if (std::ranges::find(slots_, cell, &Slot::cell) != slots_.end()) continue;
      slots_.push_back({builder_.peek(handle_of(builder_, cell)), cell});
      current.push_back(slots_.back().initial);
    }
    Exprs next = path.results.sub(1);
    for (size_t i = value_count_; i < slots_.size(); ++i) {
      const auto write = path.writes.find(slots_[i].cell);
      next.push_back(write == path.writes.end() ? current[i] : write->second);
    }
    return next;
  }

  bool widen_slots(const Exprs& current, const Exprs& next) {
    bool has_changed = false;
    for (size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      if (same_value(current[i], next[i])) continue;
      ValueType type = widen_to_fit(current[i] ? &current[i].type() : nullptr, next[i]);
      type.sources = kOpaqueSource;
      has_changed |= !slot.type || !same_type(*slot.type, type);
      slot.type = std::move(type);
    }
    return has_changed;
  }

  Exprs add_node(const Builder::Scope::Body& body) {
    Exprs inputs{start_};
    ResultTypes types;
    for (const Slot& slot : slots_) {
      if (!slot.type) continue;
      inputs.push_back(slot.initial ? slot.initial : builder_.apply(prim::kAbsent, {}));
      types.push_back(*slot.type);
    }
    inputs.append(body.captures);
    if (builder_.replace_loop) {
      if (Exprs results = builder_.replace_loop(body.graph, inputs); !results.empty()) return results;
    }
    Attributes attributes = control_attributes(std::move(types), !body.graph->effects().empty());
    attributes.set("body", Subgraph(body.graph));
    return builder_.apply_all(prim::kWhile, inputs, attributes);
  }

  /// With no `carried` values, the loop never ran.
  Exprs results(const Exprs& carried) {
    Exprs values;
    auto next_carried = carried.begin();
    for (const Slot& slot : slots_) {
      const Expr value = slot.type && !carried.empty() ? *next_carried++ : slot.initial;
      if (slot.cell < 0) {
        values.push_back(value);
      } else {
        builder_.write(handle_of(builder_, slot.cell), value);
      }
    }
    return values;
  }

  Builder& builder_;
  Expr start_;
  std::vector<Slot> slots_;
  size_t value_count_;
};

/// Counts the loops that the calling thread is tracing.
class LoopNesting {
 public:
  LoopNesting() {
    if (depth() == kMaxLoopNesting)
      fail(ErrorCode::ResourceExhausted, "loops nest more than {} deep", kMaxLoopNesting);
    ++depth();
  }
  LoopNesting(const LoopNesting&) = delete;
  LoopNesting& operator=(const LoopNesting&) = delete;
  ~LoopNesting() { --depth(); }

 private:
  static int& depth() {
    thread_local int loops = 0;
    return loops;
  }
};

/// `trip` gives whether to go on, then the next values.
Exprs repeat(Expr start, const Exprs& initial, LoopBuilder::Trip trip) {
  Builder& builder = start.builder();
  const LoopNesting nesting;
  start = as_flag(start);
  builder.wish_known(start);
  const Builder::Checkpoint before = builder.checkpoint();
  Exprs values = initial;
  Expr goes_on = start;
  for (int trips = 0; goes_on.is_constant(); ++trips) {
    if (goes_on.to_int() == 0) return values;
    if (trips == kMaxUnrolledTrips || builder.replace_loop) break;
    const Exprs next = trip(values);
    goes_on = as_flag(next[0]);
    values = next.sub(1);
    check(values.size() == initial.size(), "a loop takes {} values, but its body gives {}", initial.size(),
          values.size());
  }
  builder.roll_back(before);
  return LoopBuilder(start, initial).build(trip);
}

/// Builds `nodes` again, each by `build`. `inputs` are the only outputs of their nodes.
Exprs replay_nodes(Builder& builder, const std::vector<Node*>& nodes, const std::vector<Value>& inputs,
                   const Exprs& arguments, const std::vector<Value>& outputs,
                   FunctionRef<Exprs(const Node&, Exprs)> build) {
  std::map<const Node*, Exprs> values;
  for (size_t i = 0; i < arguments.size(); ++i) values[inputs[i].node] = arguments[i];
  const auto look_up = [&](const std::vector<Value>& wanted) {
    Exprs found;
    for (const Value value : wanted) found.push_back(values.at(value.node)[value.index]);
    return found;
  };
  const std::string caller = builder.origin;
  for (const Node* node : nodes) {
    if (node->primitive == &prim::kParameter) continue;
    builder.origin = node->name;
    values[node] = build(*node, look_up(node->inputs()));
  }
  builder.origin = caller;
  return look_up(outputs);
}

}  // namespace

Exprs Builder::replay(const Node& node, const Exprs& inputs) {
  const auto body = [&](std::string_view name) { return node.attributes.get<Subgraph>(name); };
  if (node.primitive == &prim::kConstant) return constant(node.type().constant);
  if (node.primitive == &prim::kIf) {
    const size_t split = 1 + body("then")->inputs().size();
    return ops::cond(
        inputs[0], [&] { return replay(*body("then"), inputs.sub(1, split)); },
        [&] { return replay(*body("else"), inputs.sub(split)); });
  }
  if (node.primitive == &prim::kWhile) {
    const size_t split = 1 + node.output_count();
    return repeat(inputs[0], inputs.sub(1, split), [&](Exprs values) {
      values.append(inputs.sub(split));
      return replay(*body("body"), values);
    });
  }
  if (node.primitive == &prim::kScan) {
    const ScanParts scan(node);
    const size_t rows_end = 1 + scan.carried + scan.sequences;
    const auto trip = [&](Exprs values, const Exprs& rows) {
      values.append(rows);
      values.append(inputs.sub(rows_end));
      return replay(*scan.body, values);
    };
    return ops::counted_loop(inputs[0], inputs.sub(1, 1 + scan.carried),
                             inputs.sub(1 + scan.carried, rows_end), trip, scan.is_lifted);
  }
  return apply_all(*node.primitive, inputs, node.attributes);
}

Exprs Builder::replay(const Graph& graph, const Exprs& inputs) {
  return replay_nodes(*this, needed_nodes(graph), graph.inputs(), inputs, graph.outputs(),
                      [this](const Node& node, const Exprs& operands) { return replay(node, operands); });
}

Exprs Builder::replay(const Region& region, const Exprs& inputs,
                      const std::function<Exprs(const Node&, Exprs)>& build) {
  return replay_nodes(*this, region.nodes(), region.inputs, inputs, region.outputs,
                      [&](const Node& node, const Exprs& operands) {
                        return build ? build(node, operands) : replay(node, operands);
                      });
}

namespace prim {

const Primitive kParameter{.name = "parameter"};
const Primitive kConstant{.name = "constant"};
const Primitive kAbsent{.name = "absent", .infer = [](Inference& in) { in.result(DType::Unknown, {}); }};
const Primitive kIf{.name = "if", .infer = infer_declared, .takes_unknown_types = true};
const Primitive kWhile{.name = "while", .infer = infer_declared, .takes_unknown_types = true};
const Primitive kDeferred{.name = "deferred", .infer = infer_declared, .takes_unknown_types = true};

}  // namespace prim

namespace ops {

Exprs cond(Expr predicate, FunctionRef<Exprs()> then_branch, FunctionRef<Exprs()> else_branch) {
  Builder& builder = predicate.builder();
  predicate = as_flag(predicate);
  builder.wish_known(predicate);
  if (predicate.is_constant()) return predicate.to_int() != 0 ? then_branch() : else_branch();

  Builder::Scope then_scope(builder);
  Path yes = trace_path(builder, builder.checkpoint(), then_branch);
  then_scope.suspend();
  Builder::Scope else_scope(builder);
  Path no = trace_path(builder, builder.checkpoint(), else_branch);
  else_scope.suspend();
  // Where one path can only fail, the step either fails or takes the other.
  if (yes.error) {
    assert_that(invert(predicate), yes.error->code(), yes.error->what());
    return else_branch();
  }
  if (no.error) {
    assert_that(predicate, no.error->code(), no.error->what());
    return then_branch();
  }
  const size_t count = yes.results.size();
  check(no.results.size() == count, "one branch gives {} values and the other {}", count, no.results.size());

  std::map<int64_t, Expr> written = yes.writes;
  written.insert(no.writes.begin(), no.writes.end());
  for (const auto& [cell, value] : written) {
    const Expr before = builder.peek(handle_of(builder, cell));
    for (Path* path : {&yes, &no})
      path->results.push_back(path->writes.try_emplace(cell, before).first->second);
  }
  Exprs results(yes.results.size());
  Exprs then_outputs;
  Exprs else_outputs;
  ResultTypes types;
  std::vector<size_t> positions;
  for (size_t i = 0; i < results.size(); ++i) {
    const Expr first = yes.results[i];
    if (same_value(first, no.results[i])) {
      results[i] = outside(builder, first);
      continue;
    }
    then_outputs.push_back(first);
    else_outputs.push_back(no.results[i]);
    types.push_back(widen_to_fit(first ? &first.type() : nullptr, no.results[i]));
    positions.push_back(i);
  }
  then_scope.resume();
  const Builder::Scope::Body then_body = then_scope.finish(then_outputs);
  else_scope.resume();
  const Builder::Scope::Body else_body = else_scope.finish(else_outputs);

  Exprs inputs{predicate};
  inputs.append(then_body.captures);
  inputs.append(else_body.captures);
  const bool has_effects = !then_body.graph->effects().empty() || !else_body.graph->effects().empty();
  Attributes attributes = control_attributes(std::move(types), has_effects);
  attributes.set("then", Subgraph(then_body.graph));
  attributes.set("else", Subgraph(else_body.graph));
  const Exprs chosen = builder.apply_all(prim::kIf, inputs, attributes);
  for (size_t i = 0; i < positions.size(); ++i) results[positions[i]] = chosen[i];
  size_t position = count;
  for (const auto& [cell, value] : written) builder.write(handle_of(builder, cell), results[position++]);
  return results.sub(0, count);
}

Exprs while_loop(const Exprs& initial, FunctionRef<Expr(const Exprs&)> condition,
                 FunctionRef<Exprs(const Exprs&)> body) {
  return repeat(condition(initial), initial, [&](const Exprs& values) {
    Exprs next = body(values);
    check(next.size() == values.size(), "a loop takes {} values, but its body gives {}", values.size(),
          next.size());
    next.insert(next.begin(), condition(next));
    return next;
  });
}

Exprs defer(Builder& builder, Tracer tracer, const Exprs& inputs, const std::vector<ValueType>& results,
            bool is_effect) {
  Attributes attributes = control_attributes(results, is_effect);
  attributes.set("tracer", Attribute::object(std::move(tracer)));
  return builder.apply_all(prim::kDeferred, inputs, attributes);
}

}  // namespace ops
}  // namespace weir
