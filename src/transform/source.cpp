#include "transform/source.h"

#include <algorithm>

#include "base/check.h"

namespace weir {
namespace {

/// Where no edge orders a read and a write, the read goes first: each write waits for all that can run
/// without it. Phases alternate, with writes in the odd ones.
void delay_writes(Schedule& schedule) {
  std::vector<int> phase(schedule.region.graph->id_limit());
  for (const auto& [node, op] : schedule.steps) {
    int latest = 0;
    for (const Value input : node->inputs()) latest = std::max(latest, input ? phase[input.node->id()] : 0);
    for (const Node* before : node->control_inputs()) latest = std::max(latest, phase[before->id()]);
    const bool writes = op != nullptr && op->def->role == OpRole::Writes;
    phase[node->id()] = latest + (latest % 2 == (writes ? 1 : 0) ? 0 : 1);
  }
  std::ranges::stable_sort(schedule.steps, {},
                           [&](const Schedule::Step& step) { return phase[step.node->id()]; });
}

}  // namespace

Subgraph Dialect::function(const FunctionName& name) const {
  fail(ErrorCode::NotFound, "there is no function '{}'", name.name);
}

const Schedule& Source::schedule(const Region& region) {
  auto schedule = std::make_unique<Schedule>(Schedule{dialect_->structure(region)});
  for (const Node* node : schedule->region.nodes())
    schedule->steps.push_back({node, dialect_->find_op(*node)});
  delay_writes(*schedule);
  const std::scoped_lock lock(mutex_);
  return *schedules_.emplace_back(std::move(schedule));
}

const Schedule& Source::schedule(const Subgraph& graph) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = schedule_of_.find(graph); known != schedule_of_.end()) return *known->second;
  }
  const Schedule& made = schedule(Region::whole(graph));
  const std::scoped_lock lock(mutex_);
  return *schedule_of_.emplace(graph, &made).first->second;
}

}  // namespace weir
