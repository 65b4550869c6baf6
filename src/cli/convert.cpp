#include "weir/convert.h"

#include <algorithm>
#include <charconv>
#include <iostream>

#include "base/check.h"
#include "cli/commands.h"
#include "cli/usage.h"

namespace weir::cli {
namespace {

/// From "1,?,3", with or without brackets.
Shape parse_shape(const std::string& text) {
  std::string_view rest = text;
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  Dims dims;
  while (!rest.empty()) {
    const std::string_view entry = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    int64_t size = kUnknownDim;
    const auto [end, error] = std::from_chars(entry.begin(), entry.end(), size);
    check_usage(entry == "?" || (error == std::errc() && end == entry.end() && size >= kUnknownDim),
                "--shape takes sizes such as 1,?,3, not '{}'", text);
    dims.push_back(size);
  }
  return dims;
}

}  // namespace

void convert_model(const ConvertOptions& options) {
  SaveOptions saving;
  for (const std::string& text : options.shapes) {
    const auto [name, dims] = parse_assignment(text);
    check_usage(!name.empty(), "--shape takes NAME=SIZES, not '{}'", text);
    saving.shapes[name] = parse_shape(dims);
  }
  std::vector<StatePair> pairs;
  if (options.constants.empty()) {
    pairs = convert(options.from, options.to, options.load, saving);
  } else {
    const Model model = load(options.from, options.load);
    for (const std::string& text : options.constants) {
      const auto [name, value] = parse_assignment(text);
      const Port& port = input_named(model, name);
      saving.constants[port.name] = read_value(value, port);
    }
    pairs = save(model, options.to, saving);
  }
  for (const auto& [input, output] : pairs) std::cout << "state: " << input << '=' << output << '\n';
}

}  // namespace weir::cli
