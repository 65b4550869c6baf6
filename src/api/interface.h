#pragma once

#include <memory>
#include <vector>

#include "formats/model_file.h"
#include "transform/survey.h"

namespace weir {

/// The part of a file that `LoadOptions` choose, and what it needs. Nothing has been lowered or run.
struct Interface {
  struct Pair {
    Endpoint input;
    Endpoint output;
  };

  Interface(std::shared_ptr<ModelFile> model_file, const LoadOptions& options);

  /// Each pair, then each variable that a step may write.
  std::vector<Port> state_ports(bool with_hidden) const;
  /// Refuses a tensor that the file does not allow for `input`.
  static void check_input(const Endpoint& input, const Tensor& value, std::string_view what);

  std::shared_ptr<ModelFile> file;
  std::shared_ptr<Source> source;
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> outputs;
  std::vector<Pair> pairs;
  /// From `inputs` and the pairs' inputs, to `outputs` and the pairs' outputs.
  const Schedule* step = nullptr;
  Survey needs;
  /// The written ones among `needs.variables`, hidden ones last.
  std::vector<const Variable*> state_variables;
};

std::vector<Port> ports_of(const std::vector<Endpoint>& endpoints);
/// "'a', 'b'", or "none".
std::string quoted_names(const std::vector<Port>& ports);
/// By name or alias. Null if there is none.
const Endpoint* find_endpoint(const std::vector<Endpoint>& endpoints, std::string_view name);

}  // namespace weir
