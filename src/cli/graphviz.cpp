#include "cli/graphviz.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string>

#include "base/check.h"
#include "cli/files.h"

namespace weir::cli {

void write_svg(std::string_view dot, const std::filesystem::path& path) {
  PendingFile source(path.string() + ".dot");
  source.append(dot);
  PendingFile picture(path);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, picture.descriptor(), STDOUT_FILENO);
  std::array<std::string, 3> words{"dot", "-Tsvg", std::filesystem::absolute(source.path())};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    fail(ErrorCode::NotFound, "drawing needs Graphviz's dot, which did not start: {}", std::strerror(error));
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail(ErrorCode::Internal, "Graphviz's dot failed");
  picture.commit();
}

}  // namespace weir::cli
