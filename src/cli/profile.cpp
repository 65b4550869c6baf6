#include "cli/profile.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "base/function_ref.h"
#include "base/text.h"
#include "cli/files.h"
#include "cli/table.h"

namespace weir::cli {
namespace {

using Labels = std::vector<std::string>;

struct Cost {
  double seconds = 0;
  double flops = 0;
  int64_t calls = 0;
};

using CostsByLabels = std::vector<std::pair<Labels, Cost>>;

/// Costliest first.
CostsByLabels median_costs(const std::vector<StepProfile>& steps,
                           FunctionRef<Labels(const CallProfile&)> labels) {
  std::map<Labels, std::vector<Cost>> costs;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const CallProfile& call : steps[step]) {
      Cost& cost = costs.try_emplace(labels(call), steps.size()).first->second[step];
      cost.seconds += call.seconds;
      cost.flops += call.flops;
      ++cost.calls;
    }
  }
  CostsByLabels medians;
  for (auto& [key, by_step] : costs) {
    const auto middle = by_step.begin() + std::ssize(by_step) / 2;
    std::ranges::nth_element(by_step, middle, {}, &Cost::seconds);
    if (middle->calls > 0) medians.emplace_back(key, *middle);
  }
  std::ranges::sort(medians, std::greater(), [](const auto& entry) { return entry.second.seconds; });
  return medians;
}

void print_costs(const CostsByLabels& costs, const Labels& headings, int rows) {
  Cost total;
  for (const auto& [labels, cost] : costs) {
    total = {total.seconds + cost.seconds, total.flops + cost.flops, total.calls + cost.calls};
  }
  Table table = {{"time", "share", "calls", "GFLOP/s"}};
  table.back().insert(table.back().end(), headings.begin(), headings.end());
  const auto add_row = [&](const Labels& labels, const Cost& cost) {
    const bool has_rate = cost.flops > 0 && cost.seconds > 0;
    table.push_back({duration_text(cost.seconds),
                     total.seconds > 0 ? with_decimals(100 * cost.seconds / total.seconds, 1) + "%" : "",
                     to_text(cost.calls), has_rate ? with_decimals(cost.flops / cost.seconds / 1e9, 1) : ""});
    table.back().insert(table.back().end(), labels.begin(), labels.end());
  };
  for (int i = 0; i < rows && i < std::ssize(costs); ++i) add_row(costs[i].first, costs[i].second);
  add_row({format("all {}", costs.size())}, total);
  std::cout << '\n';
  print_table(table, ">>>>" + std::string(headings.size(), '<'));
}

}  // namespace

void print_profile(const std::vector<StepProfile>& steps, int rows) {
  const auto by_kernel = [](const CallProfile& call) { return Labels{call.kernel}; };
  const auto by_node = [](const CallProfile& call) { return Labels{call.kernel, call.node, call.shapes}; };
  print_costs(median_costs(steps, by_kernel), {"kernel"}, rows);
  print_costs(median_costs(steps, by_node), {"kernel", "node", "shapes"}, rows);
}

void write_trace(const std::string& path, const StepProfile& step) {
  using Json = nlohmann::json;
  Json events = Json::array();
  double microseconds = 0;
  for (const CallProfile& call : step) {
    const Json details = {{"node", call.node}, {"shapes", call.shapes}, {"flops", call.flops}};
    events.push_back({{"name", call.kernel},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", microseconds},
                      {"dur", call.seconds * 1e6},
                      {"args", details}});
    microseconds += call.seconds * 1e6;
  }
  const Json trace = {{"traceEvents", events}, {"displayTimeUnit", "ns"}};
  write_file(path, trace.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

}  // namespace weir::cli
