#include "api/likely_state.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <string_view>

namespace weir {
namespace {

using Words = std::vector<std::string>;

/// Words that tell the two ends of a pair apart.
constexpr auto kEndWords = std::to_array<std::string_view>(
    {"in", "input", "out", "output", "n", "new", "next", "old", "prev", "previous", "last", "past", "present",
     "init", "initial", "final", "updated", "values"});
constexpr auto kStateWords = std::to_array<std::string_view>(
    {"state", "states", "cache", "caches", "hidden", "memory", "past", "h", "c", "hx", "cx"});

/// In lower case. Anything but a letter, and a capital after a small letter, starts a new word.
Words words_of(std::string_view name) {
  Words words(1);
  unsigned char previous = ' ';
  for (const unsigned char letter : name.substr(0, name.rfind(':'))) {
    const bool starts_word = (std::isdigit(letter) != 0) != (std::isdigit(previous) != 0) ||
                             std::isalnum(letter) == 0 ||
                             (std::isupper(letter) != 0 && std::islower(previous) != 0);
    if (starts_word) words.emplace_back();
    if (std::isalnum(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    previous = letter;
  }
  std::erase(words, "");
  return words;
}

bool sounds_like_state(const Port& port) {
  const Words words = words_of(port.name);
  return std::ranges::find_first_of(words, kStateWords) != words.end();
}

/// What the names of both ends of a pair have in common: "h" for "h_in", "h0", "hn" and "next_h".
Words stem_of(std::string_view name) {
  Words words = words_of(name);
  // A cache goes in as "past_key_values.0.key" and comes out as "present.0.key".
  if (std::ranges::count(words, "values") > 0 && std::ranges::count(words, "key") > 0) {
    words.erase(std::ranges::find(words, "key"));
  }
  std::erase_if(words, [](const std::string& word) { return std::ranges::count(kEndWords, word) > 0; });
  if (words.size() == 2 && words[1] == "0") words.pop_back();
  if (words.size() == 1 && (words[0] == "hn" || words[0] == "cn")) words[0].pop_back();
  return words;
}

bool could_feed(const Port& output, const Port& input) {
  return is_numeric(input.dtype) && input.shape.has_rank() &&
         (output.dtype == input.dtype || output.dtype == DType::Unknown) &&
         output.shape.is_compatible_with(input.shape);
}

}  // namespace

std::vector<StatePair> likely_state(const std::vector<Port>& inputs, const std::vector<Port>& outputs) {
  // For each input, its output.
  std::vector<const Port*> matches(inputs.size());
  const auto is_free = [&](const Port& output) { return std::ranges::count(matches, &output) == 0; };

  std::vector<Words> output_stems;
  output_stems.reserve(outputs.size());
  for (const Port& output : outputs) output_stems.push_back(stem_of(output.name));
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Words stem = stem_of(inputs[input].name);
    // A bare number, as in "input_1" and "output_1", says nothing.
    const bool has_word = std::ranges::any_of(stem, [](const std::string& word) { return word[0] >= 'a'; });
    for (size_t output = 0; output < outputs.size() && has_word && matches[input] == nullptr; ++output) {
      if (output_stems[output] == stem && could_feed(outputs[output], inputs[input]) &&
          is_free(outputs[output])) {
        matches[input] = &outputs[output];
      }
    }
  }

  // The rest go together in order, where one shape has as many inputs as outputs.
  for (size_t first = 0; first < inputs.size(); ++first) {
    const Port& model = inputs[first];
    if (matches[first] != nullptr || !is_float(model.dtype) || model.shape.rank() == 0) continue;
    std::vector<size_t> alike;
    for (size_t input = 0; input < inputs.size(); ++input) {
      const bool is_alike = inputs[input].dtype == model.dtype && inputs[input].shape == model.shape;
      if (is_alike && matches[input] == nullptr) alike.push_back(input);
    }
    std::vector<const Port*> fitting;
    for (const Port& output : outputs) {
      if (is_free(output) && output.shape.has_rank() && could_feed(output, model)) fitting.push_back(&output);
    }
    if (fitting.size() != alike.size()) continue;
    for (size_t index = 0; index < alike.size(); ++index) matches[alike[index]] = fitting[index];
  }

  // Something has to come from outside. Unless its name says otherwise, that is the first input.
  const auto signal = std::ranges::find_if_not(inputs, sounds_like_state);
  std::vector<StatePair> pairs;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const bool is_signal = inputs.begin() + static_cast<int64_t>(input) == signal;
    if (matches[input] != nullptr && !is_signal) pairs.push_back({inputs[input].name, matches[input]->name});
  }
  return pairs;
}

}  // namespace weir
