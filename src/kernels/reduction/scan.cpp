#include "kernels/reduction/scan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/reduction/fold.h"

namespace weir {
namespace {

/// Neighbouring lines go together, so that memory is read in order.
constexpr int64_t kBundle = 64;

template <class Fold, class T>
void accumulate(const Scan& scan, const void* in, void* out) {
  const auto [outer, length, inner] = scan.lines;
  const int64_t step = scan.reverse ? -inner : inner;
  const bool exclusive = scan.exclusive;
  const auto advance = [=](typename Fold::Total& total, int64_t at) {
    const auto before = total;
    total = Fold::combine(total, static_cast<const T*>(in)[at]);
    static_cast<T*>(out)[at] = static_cast<T>(exclusive ? before : total);
  };
  for (int64_t block = 0; block < outer; ++block) {
    const int64_t start = (block * length + (scan.reverse ? length - 1 : 0)) * inner;
    if (inner == 1) {
      auto total = Fold::identity();
      for (int64_t i = 0; i < length; ++i) advance(total, start + i * step);
      continue;
    }
    for (int64_t first = 0; first < inner; first += kBundle) {
      const int64_t width = std::min(kBundle, inner - first);
      std::array<typename Fold::Total, kBundle> totals;
      totals.fill(Fold::identity());
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t line = 0; line < width; ++line) advance(totals[line], start + i * step + first + line);
      }
    }
  }
}

template <Reduction kReduction, class T>
void find_extreme(const Scan& scan, const void* in, void* out) {
  const auto [outer, length, inner] = scan.lines;
  const int64_t start = scan.reverse ? length - 1 : 0;
  const int64_t step = scan.reverse ? -1 : 1;
  auto* positions = static_cast<int64_t*>(out);
  for (int64_t block = 0; block < outer; ++block) {
    for (int64_t column = 0; column < inner; ++column) {
      const T* line = static_cast<const T*>(in) + block * length * inner + column;
      T best = Fold<kReduction, T>::identity();
      int64_t position = start;
      for (int64_t i = start, left = length; left > 0; i += step, --left) {
        const T x = line[i * inner];
        if (kReduction == Reduction::Max ? x > best : x < best) {
          best = x;
          position = i;
        }
      }
      *positions++ = position;
    }
  }
}

}  // namespace

ScanFunction accumulate_function(Reduction reduction, DType dtype) {
  return dispatch_fold(reduction, dtype, []<class Fold, class T>() { return &accumulate<Fold, T>; });
}

ScanFunction find_extreme_function(Reduction reduction, DType dtype, const Scan& scan) {
  const bool fills_vectors = scan.lines.inner == 1 ? scan.lines.length >= 16 : scan.lines.inner >= 4;
  if (dtype == DType::Float32 && fills_vectors && !scan.reverse &&
      std::in_range<int32_t>(scan.lines.length)) {
    return simd_find_extreme_function(reduction);
  }
  return dispatch(kRealTypes | kBoolType, dtype, [&]<class T>() {
    return reduction == Reduction::Max ? &find_extreme<Reduction::Max, T> : &find_extreme<Reduction::Min, T>;
  });
}

}  // namespace weir
