#include "transform/export/spellings.h"

#include <algorithm>

#include "weir/error.h"

namespace weir {

const ExportRule* find_spelling(std::string_view primitive) {
  for (const std::span<const ExportRule> family :
       {arithmetic_spellings(), array_spellings(), layer_spellings()}) {
    const auto rule = std::ranges::find(family, primitive, &ExportRule::primitive);
    if (rule != family.end()) return &*rule;
  }
  return nullptr;
}

bool may_be_left_out(const Node& effect) {
  if (effect.op != "assert") return effect.op == "print";
  const auto code = static_cast<ErrorCode>(effect.attributes.get<int>("code"));
  if (code == ErrorCode::Unimplemented) throw Error(code, effect.attributes.get<std::string>("message"));
  return true;
}

}  // namespace weir
