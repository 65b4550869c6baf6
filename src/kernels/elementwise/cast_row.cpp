#include <complex>
#include <limits>
#include <type_traits>

#include "base/dispatch.h"
#include "kernels/elementwise/scalar_row.h"

namespace weir {
namespace {

template <class Integer, class Float>
Integer truncate(Float x) {
  constexpr Integer kLowest = std::numeric_limits<Integer>::lowest();
  constexpr auto kBound = static_cast<Float>(kLowest);
  return x > kBound && x < -kBound ? static_cast<Integer>(x) : kLowest;
}

template <class To, class From>
To convert(From x) {
  constexpr DType kFrom = kDTypeOf<From>;
  constexpr DType kTo = kDTypeOf<To>;
  if constexpr (kFrom == kTo) {
    return x;
  } else if constexpr (is_half(kFrom)) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (kTo == DType::Bool) {
    return x != From{};
  } else if constexpr (is_complex(kFrom) && is_complex(kTo)) {
    return To(x);
  } else if constexpr (is_complex(kFrom)) {
    return convert<To>(x.real());
  } else if constexpr (is_complex(kTo)) {
    return To(convert<typename To::value_type>(x));
  } else if constexpr (is_half(kTo)) {
    return To(static_cast<float>(x));
  } else if constexpr (is_float(kFrom) && is_integer(kTo)) {
    if (kTo == DType::UInt64 && x >= From{0x1p63} && x < From{0x1p64}) return static_cast<To>(x);
    using Through = std::conditional_t<sizeof(To) == 8 || kTo == DType::UInt32, int64_t, int32_t>;
    return static_cast<To>(truncate<Through>(x));
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number.
  }
}

}  // namespace

RowFunction cast_row(DType from, DType to) {
  if (!is_numeric(from) || !is_numeric(to)) return nullptr;
  static constexpr auto kTypes = kNumberTypes | kHalfTypes | kBoolType;
  return dispatch(kTypes, from, [&]<class From>() {
    return dispatch(kTypes, to,
                    []<class To>() { return unary_row<From>([](From x) { return convert<To>(x); }); });
  });
}

}  // namespace weir
