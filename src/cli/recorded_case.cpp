#include "cli/recorded_case.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/check.h"
#include "cli/compare.h"
#include "cli/npz.h"
#include "cli/values.h"

namespace weir::cli {
namespace {

using Json = nlohmann::json;
using Names = std::map<std::string, std::string>;

/// Without a fallback, the key must be there.
template <class T>
T field(const Json& description, const char* key, std::optional<T> fallback = {}) {
  if (!description.contains(key) || description[key].is_null()) {
    check(fallback.has_value(), "case.json has no value for '{}'", key);
    return *fallback;
  }
  try {
    return description[key].get<T>();
  } catch (const Json::type_error& error) {
    fail("case.json: '{}': {}", key, error.what());
  }
}

RecordedCase assemble(const std::filesystem::path& folder, const Json& description, const TensorMap& arrays,
                      const LoadOptions& options) {
  const Names inputs = field<Names>(description, "inputs", Names());
  const Names outputs = field<Names>(description, "outputs", Names());
  const Names state = field<Names>(description, "state", Names());
  const Names real_types = field<Names>(description, "dtypes", Names());
  const auto array = [&](int64_t step, const std::string& key) {
    const auto found = arrays.find(format("{}/{}", step, key));
    check(found != arrays.end(), "data.npz has no array '{}/{}'", step, key);
    const bool is_bfloat16 = real_types.contains(key) && real_types.at(key) == "bfloat16";
    return is_bfloat16 ? to_float_type(found->second, DType::BFloat16) : found->second;
  };

  RecordedCase recorded{.model = folder / field<std::string>(description, "model"), .options = options};
  recorded.tolerance = {field<double>(description, "rtol"), field<double>(description, "atol")};
  const auto signature = field<std::string>(description, "signature", "");
  if (!signature.empty()) recorded.options.signature = signature;
  recorded.options.init = field(description, "init", std::optional(std::vector<std::string>()));
  for (const auto& [input, output] : state) recorded.options.state.push_back({input, output});
  auto& output_names = recorded.options.outputs.emplace();
  for (const auto& [name, key] : outputs) output_names.push_back(name);
  auto& input_names = recorded.options.inputs.emplace();
  for (const auto& [name, key] : inputs) {
    if (state.contains(name)) {
      recorded.initial_state[name] = array(0, key);
    } else {
      input_names.push_back(name);
    }
  }

  constexpr int64_t kMostSteps = 10'000'000;
  const auto steps = field<int64_t>(description, "steps");
  check(steps > 0 && steps <= kMostSteps, "a case has 1 to {} steps, not {}", kMostSteps, steps);
  check(!outputs.empty(), "the case lists no output to compare");
  for (int64_t index = 0; index < steps; ++index) {
    RecordedCase::Step& step = recorded.steps.emplace_back();
    for (const std::string& name : input_names) step.inputs[name] = array(index, inputs.at(name));
    for (const auto& [name, key] : outputs) step.outputs[name] = array(index, key);
  }
  return recorded;
}

}  // namespace

bool is_case_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  return exists(folder / "case.json", ignored);
}

RecordedCase read_case(const std::filesystem::path& folder, const LoadOptions& options) {
  const std::string path = folder / "case.json";
  try {
    const Json description = Json::parse(read_file(path).bytes);
    return assemble(folder, description, read_npz(folder / "data.npz"), options);
  } catch (const Json::exception& error) {
    fail("{}: {}", path, error.what());
  }
}

void expect_recorded(const RecordedCase& recorded, size_t index, const TensorMap& results) {
  for (const auto& [name, expected] : recorded.steps[index].outputs) {
    const Tensor actual = results.contains(name) ? results.at(name) : Tensor();
    if (const auto cause = difference(actual, expected, recorded.tolerance)) {
      fail("step {}: output '{}' {}", index, name, *cause);
    }
  }
}

}  // namespace weir::cli
