#include "base/text.h"

#include <fmt/args.h>
#include <fmt/format.h>

namespace weir::detail {

std::string substitute(std::string_view pattern, std::initializer_list<std::string> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& argument : arguments) store.push_back(argument);
  return fmt::vformat(pattern, store);
}

std::string shortest_decimal(double value) { return fmt::to_string(value); }

}  // namespace weir::detail
