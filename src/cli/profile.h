#pragma once

#include <string>
#include <vector>

#include "weir/model.h"

namespace weir::cli {

using StepProfile = std::vector<CallProfile>;

/// Prints the `rows` costliest kernels and nodes, each with its median over the steps.
void print_profile(const std::vector<StepProfile>& steps, int rows);

/// Writes the calls end to end, in the format that Perfetto and chrome://tracing open.
void write_trace(const std::string& path, const StepProfile& step);

}  // namespace weir::cli
