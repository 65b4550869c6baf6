#include <array>
#include <memory>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "ops/evaluated.h"
#include "ops/strings.h"
#include "ops/utf8.h"

namespace weir {
namespace {

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// PCRE2 refuses a null pointer even with a length of zero.
PCRE2_SPTR code_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::shared_ptr<const pcre2_code> compile_with(std::string_view pattern, uint32_t options) {
  options |= PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX;
  int error = 0;
  size_t offset = 0;
  pcre2_code* code = pcre2_compile(code_units(pattern), pattern.size(), options, &error, &offset, nullptr);
  if (code == nullptr) fail("invalid pattern '{}': {} at byte {}", pattern, error_text(error), offset);
  return {code, pcre2_code_free};
}

/// A compiled pattern. Copies share it, and any thread may use it.
struct Pattern {
  std::shared_ptr<const pcre2_code> for_valid_text;
  /// Checks all the rest of the text at each search, which is slow where there are many matches.
  std::shared_ptr<const pcre2_code> for_any_text;
};

Pattern compile(std::string_view pattern, bool matches_whole) {
  const uint32_t anchors = matches_whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0;
  return {compile_with(pattern, anchors), compile_with(pattern, anchors | PCRE2_MATCH_INVALID_UTF)};
}

bool is_valid_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!utf8::take_character(text)) return false;
  }
  return true;
}

/// One thread's searches. The library bounds backtracking, and a search that passes the bound is an error.
class Matcher {
 public:
  /// The pattern is input 1, and was compiled ahead if it is a constant.
  Matcher(std::span<Tensor> inputs, const Attributes& attributes, bool matches_whole)
      : pattern_(attributes.has("compiled")
                     ? attributes.object<Pattern>("compiled")
                     : compile(only_element<std::string_view>(inputs[1], "the pattern"), matches_whole)),
        match_(pcre2_match_data_create_from_pattern(pattern_.for_any_text.get(), nullptr),
               pcre2_match_data_free) {
    if (!match_) fail(ErrorCode::ResourceExhausted, "there is no memory to match a pattern");
  }

  void set_text(std::string_view text) {
    text_ = text;
    code_ = (is_valid_utf8(text) ? pattern_.for_valid_text : pattern_.for_any_text).get();
  }

  bool search(size_t start) {
    const int result =
        pcre2_match(code_, code_units(text_), text_.size(), start, PCRE2_NO_UTF_CHECK, match_.get(), nullptr);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) fail("cannot match the pattern: {}", error_text(result));
    return result >= 0;
  }

  size_t start(size_t group = 0) const { return pcre2_get_ovector_pointer(match_.get())[2 * group]; }
  size_t end(size_t group = 0) const { return pcre2_get_ovector_pointer(match_.get())[2 * group + 1]; }

  std::string_view group(size_t number) const {
    check(number < pcre2_get_ovector_count(match_.get()), "the pattern has no group {}", number);
    return start(number) == PCRE2_UNSET ? "" : text_.substr(start(number), end(number) - start(number));
  }

 private:
  Pattern pattern_;
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_;
  std::string_view text_;
  const pcre2_code* code_ = nullptr;
};

Tensors match_each(std::span<Tensor> inputs, const Attributes& attributes) {
  Matcher matcher(inputs, attributes, true);
  const Tensor matches = Tensor::empty(DType::Bool, inputs[0].shape());
  bool* match = matches.data<bool>();
  for (const std::string_view text : strings_of(inputs[0])) {
    matcher.set_text(text);
    // In malformed text, even an anchored match may cover only a part.
    *match++ = matcher.search(0) && matcher.start() == 0 && matcher.end() == text.size();
  }
  return {matches};
}

void append_rewrite(StringCollector& result, std::string_view rewrite, const Matcher& matcher) {
  for (size_t escape = rewrite.find('\\'); escape != std::string_view::npos; escape = rewrite.find('\\')) {
    result.append(rewrite.substr(0, escape));
    const char escaped = escape + 1 < rewrite.size() ? rewrite[escape + 1] : '\0';
    check(escaped == '\\' || (escaped >= '0' && escaped <= '9'),
          "in a rewrite, a digit or a backslash must follow each backslash");
    result.append(escaped == '\\' ? "\\" : matcher.group(escaped - '0'));
    rewrite.remove_prefix(escape + 2);
  }
  result.append(rewrite);
}

Tensors replace_each(std::span<Tensor> inputs, const Attributes& attributes) {
  Matcher matcher(inputs, attributes, false);
  const auto rewrite = only_element<std::string_view>(inputs[2], "the rewrite");
  const bool every_match = attributes.get<bool>("every_match");
  StringCollector results;
  for (const std::string_view text : strings_of(inputs[0])) {
    matcher.set_text(text);
    size_t copied = 0;
    bool has_matched = false;
    for (size_t next = 0; (every_match || !has_matched) && matcher.search(next);) {
      if (has_matched && matcher.end() == copied) {
        // As in RE2, an empty match directly after another match does not count.
        std::string_view rest = text.substr(next);
        if (rest.empty()) break;
        utf8::take_character(rest);
        next = text.size() - rest.size();
        continue;
      }
      results.append(text.substr(copied, matcher.start() - copied));
      append_rewrite(results, rewrite, matcher);
      next = copied = matcher.end();
      has_matched = true;
    }
    results.add(text.substr(copied));
  }
  return {results.finish(inputs[0].shape())};
}

constexpr Primitive kRegexFullMatch = evaluated("regex_full_match", match_each);
constexpr Primitive kRegexReplace = evaluated("regex_replace", replace_each);

Attributes compiled_if_constant(Expr pattern, bool matches_whole) {
  if (!pattern.is_constant()) return {};
  const auto text = only_element<std::string_view>(pattern.constant(), "the pattern");
  return {{"compiled", Attribute::object(compile(text, matches_whole))}};
}

}  // namespace

Expr ops::regex_full_match(Expr x, Expr pattern) {
  return apply_declared(kRegexFullMatch, {x, pattern}, {{DType::Bool, x.shape()}},
                        compiled_if_constant(pattern, true))[0];
}

Expr ops::regex_replace(Expr x, Expr pattern, Expr rewrite, bool every_match) {
  return apply_declared(kRegexReplace, {x, pattern, rewrite}, {{DType::String, x.shape()}},
                        compiled_if_constant(pattern, false).with("every_match", every_match))[0];
}

}  // namespace weir
