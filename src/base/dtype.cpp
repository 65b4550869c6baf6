#include "weir/dtype.h"

#include <array>

namespace weir {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t size;
};

constexpr auto kFacts = std::to_array<DTypeFacts>({
    {"unknown", 0},
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"string", sizeof(std::string_view)},
    {"list", 0},
    {"object", 0},
    {"handle", 8},
    {"reference", 8},
});
static_assert(kFacts.size() == static_cast<size_t>(DType::Reference) + 1);

}  // namespace

std::string_view dtype_name(DType dtype) { return kFacts[static_cast<size_t>(dtype)].name; }

size_t element_size(DType dtype) { return kFacts[static_cast<size_t>(dtype)].size; }

std::optional<DType> dtype_from_name(std::string_view name) {
  for (size_t i = 0; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace weir
