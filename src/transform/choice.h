#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "transform/lowering.h"

namespace weir {

/// What a string attribute stands for. Refuses any value that is not listed.
template <class T>
T choice(const OpContext& op, std::string_view name,
         std::initializer_list<std::pair<std::string_view, T>> meanings) {
  const auto text = op.attr<std::string>(name);
  for (const auto& [word, meaning] : meanings) {
    if (word == text) return meaning;
  }
  unsupported("{} '{}'", name, text);
}

}  // namespace weir
