#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iostream>

#include "base/check.h"
#include "cli/commands.h"
#include "cli/recorded_case.h"

namespace weir::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> cases_under(const fs::path& folder) {
  if (is_case_folder(folder)) return {folder};
  if (!is_directory(folder)) fail(ErrorCode::NotFound, "'{}' is not a folder", folder.string());
  std::vector<fs::path> cases;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (!is_case_folder(*entry)) continue;
    cases.push_back(*entry);
    entry.disable_recursion_pending();
  }
  if (cases.empty()) fail(ErrorCode::NotFound, "there is no case.json in or under '{}'", folder.string());
  std::ranges::sort(cases);
  return cases;
}

void report_failure(const fs::path& folder, std::string cause) {
  std::ranges::replace(cause, '\n', ' ');
  std::cout << "FAIL " << folder.string() << ": " << cause << '\n' << std::flush;
}

bool passes(const fs::path& folder, const LoadOptions& options) {
  try {
    const RecordedCase recorded = read_case(folder, options);
    Stream stream = open_stream(load(recorded.model, recorded.options), recorded.initial_state);
    for (size_t index = 0; index < recorded.steps.size(); ++index) {
      expect_recorded(recorded, index, stream.step(recorded.steps[index].inputs));
    }
    return true;
  } catch (const std::exception& error) {
    report_failure(folder, error.what());
    return false;
  }
}

/// A case that hangs or runs out of memory must not hide the results of the others.
bool passes_in_own_process(const fs::path& folder, const CheckOptions& options) {
  const pid_t child = fork();
  if (child < 0) fail(ErrorCode::ResourceExhausted, "cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    alarm(options.timeout_seconds);
    _exit(passes(folder, options.load) ? 0 : 1);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child)
    fail(ErrorCode::Internal, "lost a process: {}", std::strerror(errno));
  if (WIFSIGNALED(status)) {
    report_failure(folder, WTERMSIG(status) == SIGALRM
                               ? format("not finished after {} s", options.timeout_seconds)
                               : format("stopped by a signal: {}", strsignal(WTERMSIG(status))));
  }
  return status == 0;
}

}  // namespace

bool check_cases(const CheckOptions& options) {
  std::vector<fs::path> cases;
  for (const std::string& folder : options.folders) {
    std::ranges::copy(cases_under(folder), std::back_inserter(cases));
  }
  // A single case stays in this process, where a debugger can follow it.
  const bool isolate = cases.size() > 1 || options.timeout_seconds > 0;
  const int64_t passed = std::ranges::count_if(cases, [&](const fs::path& folder) {
    return isolate ? passes_in_own_process(folder, options) : passes(folder, options.load);
  });
  std::cout << format("{} passed, {} failed\n", passed, std::ssize(cases) - passed);
  return passed == std::ssize(cases);
}

}  // namespace weir::cli
