#pragma once

#include <functional>
#include <string>

namespace weir {

/// Runs `work` in a copy of this process, and says what it did that a real-time thread must not:
/// "allocation", "lock" or "system call". Empty if it did none.
std::string real_time_fault(const std::function<void()>& work);

}  // namespace weir
