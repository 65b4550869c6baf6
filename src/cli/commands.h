#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/feeds.h"
#include "weir/model.h"

namespace weir::cli {

struct CheckOptions {
  std::vector<std::string> folders;
  LoadOptions load;
  unsigned timeout_seconds = 0;
};

/// Whether every case passed.
bool check_cases(const CheckOptions& options);

struct RunOptions {
  std::string model;
  LoadOptions load;
  FeedOptions feeds;
  /// Empty to print the results.
  std::string output;
  /// Zero for as many as the inputs hold.
  int64_t steps = 0;
  /// Files that hold a snapshot.
  std::string load_state;
  std::string save_state;
};

void run_model(const RunOptions& options);

struct InspectOptions {
  std::string model;
  LoadOptions load;
  bool json = false;
  /// Empty for no picture.
  std::string svg;
};

void inspect_model(const InspectOptions& options);

struct ConvertOptions {
  std::string from;
  std::string to;
  LoadOptions load;
  /// Each is "NAME=VALUE".
  std::vector<std::string> shapes;
  std::vector<std::string> constants;
};

void convert_model(const ConvertOptions& options);

struct BenchOptions {
  /// A model or a case folder.
  std::string model;
  LoadOptions load;
  FeedOptions feeds;
  double seconds = 1;
  /// Zero for as many as fit in `seconds`.
  int64_t steps = 0;
  /// Zero for one stream that steps alone.
  int streams = 0;
  bool json = false;
  bool profile = false;
  int profile_rows = 20;
  std::string trace;
};

void bench_model(const BenchOptions& options);

}  // namespace weir::cli
