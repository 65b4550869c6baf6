#include "cli/compare.h"

#include <cmath>
#include <complex>

#include "base/dispatch.h"
#include "cli/values.h"

namespace weir::cli {
namespace {

bool is_nan(std::complex<double> value) { return std::isnan(value.real()) || std::isnan(value.imag()); }

bool is_close(std::complex<double> actual, std::complex<double> expected, Tolerance tolerance) {
  if (actual == expected || (is_nan(actual) && is_nan(expected))) return true;
  const double size = std::abs(expected);
  return std::isfinite(size) && std::abs(actual - expected) <= tolerance.absolute + tolerance.relative * size;
}

std::string_view without_trailing_nuls(std::string_view text) {
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

template <class T>
bool matches(T actual, T expected, Tolerance tolerance) {
  if constexpr (kDTypeOf<T> == DType::String) {
    return without_trailing_nuls(actual) == without_trailing_nuls(expected);
  } else if constexpr (is_half(kDTypeOf<T>)) {
    return is_close(static_cast<float>(actual), static_cast<float>(expected), tolerance);
  } else if constexpr (std::is_integral_v<T>) {
    return actual == expected;
  } else {
    return is_close(actual, expected, tolerance);
  }
}

Dims index_of(int64_t position, const Dims& shape) {
  Dims index = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace

std::optional<std::string> difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return format("is {}, expected {}", actual, expected);
  }
  const Tensor left = actual.dense();
  const Tensor right = expected.dense();
  int64_t wrong = 0;
  int64_t first = 0;
  dispatch(kNumberTypes | kHalfTypes | kBoolType | Types<std::string_view>(), left.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < left.size(); ++i) {
      if (!matches(left.data<T>()[i], right.data<T>()[i], tolerance) && wrong++ == 0) first = i;
    }
  });
  if (wrong == 0) return std::nullopt;
  return format("differs in {} of {} values: at {} it is {}, expected {}", wrong, left.size(),
                index_of(first, left.shape()), element_text(left, first), element_text(right, first));
}

}  // namespace weir::cli
