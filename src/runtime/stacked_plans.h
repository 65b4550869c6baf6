#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/function.h"

namespace weir {

/// What a new first axis of a step's inputs and outputs counts.
enum class Stacking : uint8_t {
  Streams,  ///< The state has that axis too.
  Steps,    ///< The state is carried from row to row.
};

/// Plans that do several of one exact specialisation's steps at once. They come in a few sizes, so that a
/// changing count compiles nothing new. An input whose value the specialisation depends on is not stacked.
class StackedPlans {
 public:
  struct Choice {
    /// Null if the steps must be done one at a time.
    std::shared_ptr<const Plan> plan;
    int64_t rows = 1;
  };

  explicit StackedPlans(const Function& step) : step_(step) {}

  /// The plan for the most rows that pays and that `available` rows fill.
  Choice choose(const std::shared_ptr<const Specialization>& single, Stacking stacking, int64_t available);

 private:
  struct Family {
    std::weak_ptr<const Specialization> single;
    std::map<std::pair<Stacking, int64_t>, std::shared_ptr<const Plan>> plans;
  };

  std::shared_ptr<const Plan> compile(const Specialization& single, Stacking stacking, int64_t rows) const;

  const Function& step_;
  std::mutex mutex_;
  std::map<const Specialization*, Family> families_;
};

}  // namespace weir
