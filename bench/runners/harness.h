#pragma once

#include <memory>
#include <set>
#include <string>

#include "cli/recorded_case.h"

namespace weir::bench {

/// A runtime that has loaded one case's model, with the inputs of every step ready in its own form.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Puts the state pairs back to what they hold at the first step.
  virtual void restart() = 0;
  virtual void step(size_t index) = 0;
  /// Of the last step.
  virtual TensorMap outputs() = 0;
  /// How many streams' or recordings' worth of work a pass over the case does.
  virtual double copies() const { return 1; }
};

struct Settings {
  int threads = 1;
  /// Ways to configure the engine, of which the driver keeps the fastest.
  std::set<std::string> flags;

  bool has(const std::string& flag) const { return flags.contains(flag); }
};

/// Each runner defines this.
std::unique_ptr<Engine> open_engine(const cli::RecordedCase& recorded, const Settings& settings);

/// Whether each input has one shape at all steps.
bool has_fixed_shapes(const cli::RecordedCase& recorded);

}  // namespace weir::bench
