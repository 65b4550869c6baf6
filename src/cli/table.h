#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::cli {

using Table = std::vector<std::vector<std::string>>;

/// Prints indented columns. `alignment` has '<' or '>' for each.
void print_table(const Table& rows, std::string_view alignment);

std::string with_decimals(double value, int decimals);

/// Three digits and a unit, such as "21.4 µs".
std::string duration_text(double seconds);

}  // namespace weir::cli
