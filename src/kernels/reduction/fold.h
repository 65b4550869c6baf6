#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "base/dispatch.h"
#include "kernels/reduction/reduction.h"

namespace weir {

/// How elements of type `T` are combined. The sum or product of integers wraps, and that of f32 is kept in
/// f64.
template <Reduction kReduction, class T>
struct Fold {
  static constexpr bool kOrders = kReduction == Reduction::Max || kReduction == Reduction::Min;
  using Total = std::conditional_t<kOrders || is_complex(kDTypeOf<T>), T,
                                   std::conditional_t<std::is_integral_v<T>, uint64_t, double>>;

  static Total identity() {
    using Limits = std::numeric_limits<T>;
    if constexpr (kReduction == Reduction::Max) {
      return static_cast<T>(Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
    } else if constexpr (kReduction == Reduction::Min) {
      return Limits::has_infinity ? Limits::infinity() : Limits::max();
    } else {
      return Total(kReduction == Reduction::Product ? 1 : 0);
    }
  }

  static Total combine(Total total, T x) {
    if constexpr (kOrders) {
      return (kReduction == Reduction::Max ? x > total : x < total) || std::isnan(x) ? x : total;
    } else if constexpr (kReduction == Reduction::Product) {
      return total * static_cast<Total>(x);
    } else {
      return total + static_cast<Total>(x);
    }
  }
};

/// Calls `body.operator()<Fold, T>()`, or refuses a type that the reduction is not defined for.
/// `Mean` folds as `Sum` does.
template <class Body>
auto dispatch_fold(Reduction reduction, DType dtype, const Body& body) {
  const auto with = [&]<Reduction kReduction>(auto types) {
    return dispatch(types, dtype,
                    [&]<class T>() { return body.template operator()<Fold<kReduction, T>, T>(); });
  };
  switch (reduction) {
    case Reduction::Max:
      return with.template operator()<Reduction::Max>(kRealTypes | kBoolType);
    case Reduction::Min:
      return with.template operator()<Reduction::Min>(kRealTypes | kBoolType);
    case Reduction::Product:
      return with.template operator()<Reduction::Product>(kNumberTypes);
    default:
      return with.template operator()<Reduction::Sum>(kNumberTypes);
  }
}

}  // namespace weir
