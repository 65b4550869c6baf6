#include "runtime/stacked_plans.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "ops/scan.h"
#include "transform/batch.h"
#include "transform/rewrite.h"

namespace weir {
namespace {

constexpr int64_t kMaxStreams = 32;
constexpr int64_t kMaxSteps = 64;
/// Past about this much working memory, more rows lose more in the cache than they gain in reuse of weights.
constexpr int64_t kWorkingBytes = 1 << 20;

int64_t byte_size(const Plan::Port& port) {
  return port.type.shape.dims().product() * static_cast<int64_t>(element_size(port.type.dtype));
}

/// Whether the step keeps its state's shapes, and has fixed shapes all round.
bool is_stackable(const Specialization& single, int state_count) {
  const Plan& plan = single.plan;
  if (!std::ranges::all_of(plan.inputs, &Plan::Port::is_planned)) return false;
  if (!std::ranges::all_of(plan.outputs, &Plan::Port::is_planned)) return false;
  return std::ranges::equal(std::span(plan.inputs).last(state_count),
                            std::span(plan.outputs).last(state_count), same_type, &Plan::Port::type,
                            &Plan::Port::type);
}

/// Stacking streams copies their state in and out, to save reading the weights and making the calls again.
bool moves_more_than_it_saves(const Plan& plan, int state_count) {
  constexpr int64_t kBytesOfACall = 512;
  int64_t state_bytes = 0;
  for (const Plan::Port& state : std::span(plan.inputs).last(state_count)) state_bytes += byte_size(state);
  return 8 * state_bytes > plan.weight_bytes + kBytesOfACall * (std::ssize(plan.calls) + 128);
}

Exprs for_each_stream(const Graph& step, std::span<const ValueType> key, const Exprs& arguments, Expr rows) {
  std::vector<MaybeBatched> inputs;
  for (size_t i = 0; i < key.size(); ++i) inputs.push_back({arguments[i], !key[i].constant});
  return batch(step, inputs, rows);
}

Exprs for_each_step(const Graph& step, std::span<const ValueType> key, const Exprs& arguments, Expr rows,
                    size_t state_count) {
  const size_t input_count = key.size() - state_count;
  Exprs sequences;
  for (size_t i = 0; i < input_count; ++i) {
    if (!key[i].constant) sequences.push_back(arguments[i]);
  }
  // A step gives its outputs before its state, and a loop gives them after.
  Exprs results = ops::counted_loop(
      rows, arguments.sub(input_count), sequences, [&](const Exprs& state, const Exprs& row) {
        Exprs inputs;
        auto next = row.begin();
        for (size_t i = 0; i < input_count; ++i) inputs.push_back(key[i].constant ? arguments[i] : *next++);
        inputs.append(state);
        Exprs outputs = rows.builder().replay(step, inputs);
        std::rotate(outputs.begin(), outputs.end() - static_cast<ptrdiff_t>(state_count), outputs.end());
        return outputs;
      });
  std::rotate(results.begin(), results.begin() + static_cast<ptrdiff_t>(state_count), results.end());
  return results;
}

}  // namespace

StackedPlans::Choice StackedPlans::choose(const std::shared_ptr<const Specialization>& single,
                                          Stacking stacking, int64_t available) {
  if (available < 2 || !is_stackable(*single, step_.state_count())) return {};
  if (stacking == Stacking::Streams && moves_more_than_it_saves(single->plan, step_.state_count())) return {};
  int64_t row_bytes = single->plan.memory_bytes;
  for (const Plan::Port& input : single->plan.inputs) row_bytes += byte_size(input);
  // Where the weights alone overflow the cache, sharing them is worth as much memory again.
  const int64_t budget = std::max(kWorkingBytes, single->plan.weight_bytes);
  const int64_t most =
      std::min({available, stacking == Stacking::Streams ? kMaxStreams : kMaxSteps, budget / row_bytes});
  const auto rows = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
  if (rows < 2) return {};

  const std::scoped_lock lock(mutex_);
  std::erase_if(families_, [](const auto& entry) { return entry.second.single.expired(); });
  Family& family = families_.try_emplace(single.get(), Family{single}).first->second;
  auto known = family.plans.find({stacking, rows});
  if (known == family.plans.end())
    known = family.plans.emplace(std::pair(stacking, rows), compile(*single, stacking, rows)).first;
  return known->second ? Choice{known->second, rows} : Choice{};
}

std::shared_ptr<const Plan> StackedPlans::compile(const Specialization& single, Stacking stacking,
                                                  int64_t rows) const {
  const std::shared_ptr<Graph> step = trace(step_.tracer(), single.key);
  rewrite(*step, step_.compiler()->disabled_rewrites, Stage::Recognize);

  const size_t state_count = step_.state_count();
  std::vector<ValueType> key = single.key;
  const size_t stacked = key.size() - (stacking == Stacking::Steps ? state_count : 0);
  for (ValueType& type : std::span(key).first(stacked)) {
    if (type.constant) continue;
    if (type.shape.rank() == kMaxRank) return nullptr;
    Dims dims = type.shape.dims();
    dims.insert(0, rows);
    type.shape = dims;
  }
  const auto tracer = [&](Builder& builder, const Exprs& arguments) {
    return stacking == Stacking::Streams
               ? for_each_stream(*step, key, arguments, builder.index(rows))
               : for_each_step(*step, key, arguments, builder.index(rows), state_count);
  };
  try {
    return std::make_shared<const Plan>(step_.plan(*trace(tracer, key)));
  } catch (const NotYetKnown&) {
    return nullptr;
  } catch (const Error& error) {
    // Stacking adds an axis and multiplies sizes, so it may pass a limit that one step keeps to.
    if (error.code() != ErrorCode::ResourceExhausted) throw;
    return nullptr;
  }
}

}  // namespace weir
