#include "cli/feeds.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/arithmetic.h"
#include "base/check.h"
#include "cli/literal.h"
#include "cli/npz.h"
#include "cli/usage.h"
#include "cli/values.h"

namespace weir::cli {
namespace {

bool is_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) && !std::filesystem::is_directory(path, ignored);
}

const Port* find_port(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

std::string describe(const std::vector<Port>& ports) {
  std::vector<std::string> descriptions;
  descriptions.reserve(ports.size());
  for (const Port& port : ports)
    descriptions.push_back(format("'{}' {}{}", port.name, port.dtype, port.shape));
  return ports.empty() ? "none" : to_text(descriptions);
}

bool is_array_file(const std::string& path) {
  const std::string extension = lower_case_extension(path);
  return extension == ".npy" || extension == ".npz";
}

/// Of several arrays in a .npz file, the one that has the port's name.
Tensor read_array(const std::string& path, const Port& port) {
  if (lower_case_extension(path) == ".npy") return read_npy(path);
  TensorMap arrays = read_npz(path);
  if (arrays.size() == 1) return arrays.begin()->second;
  check(arrays.contains(port.name), "'{}' has no array named '{}'", path, port.name);
  return arrays[port.name];
}

Tensor made_up(const Model& model, const Port& port, const FeedOptions& options) {
  Dims shape = smallest_shape(port);
  for (const std::string& text : options.shapes) {
    const auto [name, dims] = parse_assignment(text);
    if (&input_named(model, name) != &port) continue;
    const std::string list = dims.starts_with('[') ? dims : "[" + dims + "]";
    shape = Dims(parse_literal(list, {.dtype = DType::Int64}).to_ints());
  }
  if (!is_float(port.dtype)) return Tensor::zeros(port.dtype, shape);
  const Tensor noise = Tensor::empty(DType::Float32, shape);
  std::minstd_rand generator;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::ranges::generate(noise.values<float>(), [&] { return uniform(generator); });
  return to_float_type(noise, port.dtype);
}

}  // namespace

Assignment parse_assignment(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || is_file(text)) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

const Port& input_named(const Model& model, const std::string& name) {
  const std::vector<Port>& inputs = model.inputs();
  if (name.empty()) {
    check_usage(inputs.size() == 1, "name the input, as NAME=VALUE. The inputs are: {}", describe(inputs));
    return inputs.front();
  }
  return inputs[model.input_index(name)];
}

Tensor read_value(const std::string& value, const Port& port) {
  if (is_array_file(value)) {
    const Tensor array = read_array(value, port);
    const bool stands_for_bfloat16 = port.dtype == DType::BFloat16 && array.dtype() == DType::Float32;
    return stands_for_bfloat16 ? to_float_type(array, port.dtype) : array;
  }
  if (port.dtype != DType::String || !is_file(value)) return parse_literal(value, port);
  const Dims shape = smallest_shape(port);
  return Tensor::from_strings(shape, std::vector{std::string(read_file(value).bytes)});
}

std::optional<std::vector<std::string>> Feeds::input_names(const FeedOptions& options,
                                                           const std::vector<StatePair>& state) {
  std::vector<std::string> names;
  for (const std::string& text : options.inputs) {
    const std::string name = parse_assignment(text).name;
    if (name.empty()) return std::nullopt;
    const bool is_state = std::ranges::count(state, name, &StatePair::input) > 0;
    if (!is_state && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names.empty() ? std::nullopt : std::optional(names);
}

Feeds::Feeds(const Model& model, const FeedOptions& options) : model_(model) {
  std::set<std::string> given;
  for (const std::string& text : options.inputs) {
    const auto [name, value] = parse_assignment(text);
    const Port* variable =
        find_port(model.inputs(), name) == nullptr ? find_port(model.state(), name) : nullptr;
    const Port& port = variable != nullptr ? *variable : input_named(model, name);
    check_usage(given.insert(port.name).second, "input '{}' is given twice", port.name);
    try {
      if (variable != nullptr) {
        initial_state_[port.name] = read_value(value, port);
      } else {
        add_input(port, value, options);
      }
    } catch (const Error& error) {
      throw error.within(format("input '{}'", port.name));
    }
  }
  std::vector<Port> missing;
  for (const Port& port : model.inputs()) {
    if (given.contains(port.name)) continue;
    if (options.make_up_missing) {
      constants_[port.name] = made_up(model, port, options);
    } else {
      missing.push_back(port);
    }
  }
  check(missing.empty(), "no value for {}: give one with -i NAME=VALUE, or feed it back with --state",
        describe(missing));
  check_usage(!audio_.empty() || (options.window == 0 && options.hop == 0),
              "--window and --hop apply to audio, and no input is audio");
}

void Feeds::add_input(const Port& port, const std::string& value, const FeedOptions& options) {
  if (port.dtype != DType::String && !is_array_file(value) && (value == kPipe || is_file(value))) {
    const AudioWindows* first = audio();
    const AudioWindows& added =
        audio_.try_emplace(port.name, value, options.audio, port, options.window, options.hop).first->second;
    if (first == nullptr) return;
    check(added.reader().model_rate() == first->reader().model_rate(),
          "the recordings differ in sample rate: say with --rate what the model expects");
    check(added.reader().format().channels == first->reader().format().channels,
          "the recordings differ in their number of channels");
    check_usage(added.hop() == first->hop(), "the audio inputs differ in size: give them one --hop");
    return;
  }
  const Tensor tensor = read_value(value, port);
  if (!port.shape.has_rank() || tensor.rank() != port.shape.rank() + 1 ||
      !port.shape.is_compatible_with(tensor.shape().sub(1, tensor.rank()))) {
    constants_[port.name] = tensor;
    return;
  }
  check(tensor.shape()[0] > 0, "'{}' holds no steps", value);
  for (const auto& [name, other] : sequences_) {
    check(other.shape()[0] == tensor.shape()[0], "it has {} steps, but '{}' has {}", tensor.shape()[0], name,
          other.shape()[0]);
  }
  sequences_[port.name] = tensor;
}

double Feeds::progress() const {
  if (!audio_.empty()) return audio()->reader().progress();
  if (sequences_.empty()) return 0;
  return static_cast<double>(block_start_) / static_cast<double>(sequences_.begin()->second.shape()[0]);
}

int64_t Feeds::advance(int64_t most, int64_t tail) {
  block_start_ += block_size_;
  int64_t end = block_start_ + most;
  if (!audio_.empty()) {
    int64_t longest = 0;
    for (auto& [name, windows] : audio_) {
      windows.advance(most);
      longest = std::max(longest, windows.samples_read());
    }
    end = std::clamp(divide_up(longest + tail, audio()->hop()), block_start_, end);
  }
  for (const auto& [name, sequence] : sequences_) {
    const int64_t steps = sequence.shape()[0];
    check(audio_.empty() || end <= steps, "input '{}' has {} steps, but the audio has more", name, steps);
    end = std::min(end, steps);
  }
  block_size_ = end - block_start_;
  return block_size_;
}

TensorMap Feeds::block(int channel) const {
  TensorMap inputs;
  for (const auto& [name, constant] : constants_) {
    const Shape& declared = input_named(model_, name).shape;
    const bool serves_all_steps = declared.has_rank() && declared.rank() == constant.rank();
    inputs[name] = serves_all_steps ? constant : repeated(constant, block_size_);
  }
  for (const auto& [name, windows] : audio_) inputs[name] = windows.windows(channel, block_size_);
  for (const auto& [name, sequence] : sequences_) {
    Dims shape = sequence.shape();
    shape[0] = block_size_;
    inputs[name] = sequence.view(shape, sequence.strides(), block_start_ * sequence.strides()[0]);
  }
  return inputs;
}

TensorMap Feeds::first_of_block(int channel) const {
  TensorMap inputs = constants_;
  for (const auto& [name, windows] : audio_) inputs[name] = windows.windows(channel, 1).row(0);
  for (const auto& [name, sequence] : sequences_) inputs[name] = sequence.row(block_start_);
  return inputs;
}

}  // namespace weir::cli
