#pragma once

#include <string>
#include <vector>

namespace weir::cli {

/// Returns the exit status: 0, 1 for a failure, 2 for wrong usage.
int run_command_line(std::vector<std::string> arguments);

}  // namespace weir::cli
