#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/pack_cache.h"
#include "runtime/plan.h"

namespace weir {

/// What all plans of one model have in common.
struct Compiler {
  explicit Compiler(int threads = 1, std::vector<std::string> disabled_rewrites = {});

  std::vector<std::string> disabled_rewrites;
  bool has_half_weights = false;
  PackCache packs;
  std::unique_ptr<Workers> workers;
};

/// Outputs that take the place of inputs, so that what stays is not copied.
struct Carried {
  int first_input = 0;
  int first_output = 0;
  int count = 0;
  /// Whether those are a stream's state. Nothing else holds it then, so a run may append to it in place.
  bool is_whole_step = false;
};

Plan make_plan(const Graph& graph, const std::shared_ptr<Compiler>& compiler, const Carried& carried = {});

}  // namespace weir
