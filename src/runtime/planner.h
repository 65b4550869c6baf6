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
  /// Whether nothing else holds those inputs, so that a run may append to a boxed one in its own memory.
  bool may_append = false;
};

Plan make_plan(const Graph& graph, const std::shared_ptr<Compiler>& compiler, const Carried& carried = {});

}  // namespace weir
