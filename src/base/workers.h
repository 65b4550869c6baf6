#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace weir {

/// The threads that a kernel may split its work over. This base class is the caller's thread alone.
class Workers {
 public:
  virtual ~Workers() = default;

  virtual int count() const { return 1; }
  /// Calls `task(part)` for each part below `parts` and waits for all. A task must not throw.
  virtual void run(int parts, FunctionRef<void(int)> task) const {
    for (int part = 0; part < parts; ++part) task(part);
  }

  static const Workers& caller_only() {
    static const Workers workers;
    return workers;
  }
};

}  // namespace weir
