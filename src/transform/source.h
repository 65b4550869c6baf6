#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "transform/lowering.h"

namespace weir {

/// Functions and subgraphs may nest this deep.
inline constexpr int kMaxCallDepth = 100;

/// A structured region and the order in which its nodes are lowered.
struct Schedule {
  struct Step {
    const Node* node;
    /// Null if Weir lacks the op.
    const Op* op;
  };

  Region region;
  std::vector<Step> steps;
};

/// A file's graphs, made ready for lowering once however often they are lowered. Safe on any thread.
class Source {
 public:
  explicit Source(std::shared_ptr<const Dialect> dialect) : dialect_(std::move(dialect)) {}

  const Dialect& dialect() const { return *dialect_; }
  /// The result lives as long as this does.
  const Schedule& schedule(const Region& region);
  const Schedule& schedule(const Subgraph& graph);

 private:
  std::shared_ptr<const Dialect> dialect_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Schedule>> schedules_;
  std::map<Subgraph, const Schedule*> schedule_of_;
};

}  // namespace weir
