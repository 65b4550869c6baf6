#include "cli/table.h"

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace weir::cli {
namespace {

size_t character_count(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

std::string three_digits(double value) {
  if (value >= 100) return with_decimals(value, 0);
  return with_decimals(value, value >= 10 ? 1 : 2);
}

}  // namespace

void print_table(const Table& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], character_count(row[i]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - character_count(row[i]), ' ');
      line += "  " + (alignment[i] == '<' ? row[i] + padding : padding + row[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    // Names come from model files, and must not act on the terminal.
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, '?');
    std::cout << line << '\n';
  }
}

std::string with_decimals(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string duration_text(double seconds) {
  if (seconds >= 1) return three_digits(seconds) + " s";
  if (seconds >= 1e-3) return three_digits(seconds * 1e3) + " ms";
  return three_digits(seconds * 1e6) + " µs";
}

}  // namespace weir::cli
