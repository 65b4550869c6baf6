#pragma once

#include <stdexcept>
#include <string_view>

#include "base/text.h"

namespace weir::cli {

/// The options contradict each other or lack something.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
void check_usage(bool condition, std::string_view pattern, const Args&... arguments) {
  if (!condition) throw UsageError(format(pattern, arguments...));
}

}  // namespace weir::cli
