// The forward transform of complex numbers whose parts lie apart. Compiled once for each Highway target.

#if defined(WEIR_KERNELS_FOURIER_COMPLEX_TRANSFORM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_KERNELS_FOURIER_COMPLEX_TRANSFORM_INL_H_
#undef WEIR_KERNELS_FOURIER_COMPLEX_TRANSFORM_INL_H_
#else
#define WEIR_KERNELS_FOURIER_COMPLEX_TRANSFORM_INL_H_
#endif

#include <algorithm>
#include <utility>

#include "kernels/fourier/tables.h"
#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {

template <class T>
inline constexpr int64_t kLanesFor = kLanesOf<hn::ScalableTag<T>>;

/// A vector of complex numbers.
template <class T>
struct Complex {
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  Vector real;
  Vector imaginary;

  HWY_INLINE static Complex load(const T* real, const T* imaginary, int64_t at) {
    const hn::ScalableTag<T> d;
    return {hn::LoadU(d, real + at), hn::LoadU(d, imaginary + at)};
  }
  HWY_INLINE static Complex load(const fourier::Factors<T>& factors, int64_t at) {
    return load(factors.real.data(), factors.imaginary.data(), at);
  }
  HWY_INLINE static Complex all(T real, T imaginary) {
    const hn::ScalableTag<T> d;
    return {hn::Set(d, real), hn::Set(d, imaginary)};
  }

  HWY_INLINE Complex operator+(Complex other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  HWY_INLINE Complex operator-(Complex other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  HWY_INLINE Complex operator*(Complex other) const {
    return {hn::NegMulAdd(imaginary, other.imaginary, real * other.real),
            hn::MulAdd(imaginary, other.real, real * other.imaginary)};
  }
  HWY_INLINE Complex plus_i_times(Complex other) const {
    return {real - other.imaginary, imaginary + other.real};
  }
  HWY_INLINE Complex minus_i_times(Complex other) const {
    return {real + other.imaginary, imaginary - other.real};
  }
  HWY_INLINE Complex plus_scaled(T factor, Complex other) const {
    const Vector factors = hn::Set(hn::ScalableTag<T>(), factor);
    return {hn::MulAdd(factors, other.real, real), hn::MulAdd(factors, other.imaginary, imaginary)};
  }
};

/// An array of complex numbers in scratch memory, which may be read and written a vector past either end.
template <class T>
struct Split {
  T* real;
  T* imaginary;

  HWY_INLINE Complex<T> load(int64_t at) const { return Complex<T>::load(real, imaginary, at); }
  HWY_INLINE void store(Complex<T> value, int64_t at) const {
    hn::StoreU(value.real, hn::ScalableTag<T>(), real + at);
    hn::StoreU(value.imaginary, hn::ScalableTag<T>(), imaginary + at);
  }
  HWY_INLINE void clear(int64_t first, int64_t last) const {
    for (int64_t at = first; at < last; at += kLanesFor<T>) store(Complex<T>::all(0, 0), at);
  }
  /// Exchanging the parts before and after a forward transform makes it an inverse one.
  HWY_INLINE void exchange_parts() { std::swap(real, imaginary); }
};

/// The numbers, and room for the next pass to write to.
template <class T>
struct Workspace {
  Split<T> data;
  Split<T> spare;

  HWY_INLINE void flip() { std::swap(data, spare); }
};

/// The cosine and sine of 2πk / kRadix, for k from 1 to kRadix / 2.
template <int kRadix>
constexpr std::array<std::pair<double, double>, 3> odd_roots() {
  if (kRadix == 3) return {{{-0.5, 0.8660254037844386}}};
  if (kRadix == 5)
    return {{{0.30901699437494745, 0.9510565162951535}, {-0.8090169943749475, 0.5877852522924731}}};
  return {{{0.6234898018587335, 0.7818314824680298},
           {-0.2225209339563144, 0.9749279121818236},
           {-0.9009688679024191, 0.4338837391175581}}};
}

template <int kRadix, class T>
HWY_INLINE std::array<Complex<T>, kRadix> butterfly(const std::array<Complex<T>, kRadix>& x) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    return {(x[0] + x[2]) + (x[1] + x[3]), (x[0] - x[2]).minus_i_times(x[1] - x[3]),
            (x[0] + x[2]) - (x[1] + x[3]), (x[0] - x[2]).plus_i_times(x[1] - x[3])};
  } else {
    constexpr auto kRoots = odd_roots<kRadix>();
    std::array<Complex<T>, kRadix> y;
    y[0] = x[0];
    HWY_UNROLL(3)
    for (int k = 1; k <= kRadix / 2; ++k) {
      y[0] = y[0] + (x[k] + x[kRadix - k]);
      Complex<T> even = x[0];
      Complex<T> odd = Complex<T>::all(0, 0);
      HWY_UNROLL(3)
      for (int j = 1; j <= kRadix / 2; ++j) {
        const int turn = j * k % kRadix;
        const auto root = kRoots[std::min(turn, kRadix - turn) - 1];
        even = even.plus_scaled(static_cast<T>(root.first), x[j] + x[kRadix - j]);
        odd = odd.plus_scaled(static_cast<T>(2 * turn < kRadix ? root.second : -root.second),
                              x[j] - x[kRadix - j]);
      }
      y[k] = even.minus_i_times(odd);
      y[kRadix - k] = even.plus_i_times(odd);
    }
    return y;
  }
}

template <int kRadix, class T>
void run_stage(const fourier::Stage<T>& stage, int64_t span, Split<T> from, Split<T> to) {
  const int64_t groups = stage.groups;
  const T* cosines = stage.twiddles.real.data();
  const T* sines = stage.twiddles.imaginary.data();
  for (int64_t group = 0; group < groups; ++group, cosines += kRadix - 1, sines += kRadix - 1) {
    for (int64_t at = 0; at < span; at += kLanesFor<T>) {
      std::array<Complex<T>, kRadix> x;
      HWY_UNROLL(7)
      for (int k = 0; k < kRadix; ++k) x[k] = from.load((group + k * groups) * span + at);
      x = butterfly<kRadix, T>(x);
      if (group != 0) {
        HWY_UNROLL(7)
        for (int k = 1; k < kRadix; ++k) x[k] = x[k] * Complex<T>::all(cosines[k - 1], sines[k - 1]);
      }
      HWY_UNROLL(7)
      for (int k = 0; k < kRadix; ++k) to.store(x[k], (group * kRadix + k) * span + at);
    }
  }
}

template <class T>
void transform_columns(const fourier::ColumnPasses<T>& passes, Workspace<T>& work) {
  static constexpr std::array<decltype(&run_stage<2, T>), 8> kByRadix = {
      nullptr,         nullptr,         run_stage<2, T>, run_stage<3, T>,
      run_stage<4, T>, run_stage<5, T>, nullptr,         run_stage<7, T>};
  int64_t span = passes.width;
  for (const fourier::Stage<T>& stage : passes.stages) {
    kByRadix[stage.radix](stage, span, work.data, work.spare);
    work.flip();
    span *= stage.radix;
  }
}

/// Moves rows of `columns` elements from one spacing to another.
template <class T>
void respace(int64_t rows, int64_t columns, int64_t from, int64_t to, Workspace<T>& work) {
  if (from == to) return;
  const Workspace<T> arrays = work;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < columns; at += kLanesFor<T>) {
      arrays.spare.store(arrays.data.load(row * from + at), row * to + at);
    }
  }
  work.flip();
}

template <class T>
void multiply(Split<T> data, const fourier::Factors<T>& factors) {
  const auto count = static_cast<int64_t>(factors.real.size());
  const T* real = factors.real.data();
  const T* imaginary = factors.imaginary.data();
  for (int64_t at = 0; at < count; at += kLanesFor<T>) {
    data.store(data.load(at) * Complex<T>::load(real, imaginary, at), at);
  }
}

/// Both sides are whole vectors.
template <class T>
void transpose(const T* from, int64_t rows, int64_t columns, T* to) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = kLanesFor<T>;
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      std::array<hn::Vec<decltype(d)>, kLanes> square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) square[i] = hn::LoadU(d, from + (row + i) * columns + column);
      transpose_square(d, square);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) hn::StoreU(square[i], d, to + (column + i) * rows + row);
    }
  }
}

/// Of `tables.size()` points.
template <class T>
void transform_in_four_steps(const fourier::Tables<T>& tables, Workspace<T>& work) {
  const auto& first = tables.first;
  const auto& second = tables.second;
  respace(first.rows, second.rows, second.rows, first.width, work);
  transform_columns(first, work);
  multiply(work.data, tables.twist);
  work.data.clear(first.rows * first.width, second.width * first.width);
  transpose(work.data.real, second.width, first.width, work.spare.real);
  transpose(work.data.imaginary, second.width, first.width, work.spare.imaginary);
  work.flip();
  transform_columns(second, work);
  respace(second.rows, first.rows, second.width, first.rows, work);
}

/// Of `tables.length` points. What follows them is ignored.
template <class T>
void transform_complex(const fourier::Tables<T>& tables, Workspace<T>& work) {
  if (tables.size() == tables.length) return transform_in_four_steps(tables, work);
  multiply(work.data, tables.chirp);
  work.data.clear(tables.length, tables.size());
  transform_in_four_steps(tables, work);
  multiply(work.data, tables.filter);
  work.data.exchange_parts();
  transform_in_four_steps(tables, work);
  work.data.exchange_parts();
  multiply(work.data, tables.chirp);
}

}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
