#include "kernels/fourier/fourier.h"

#include <algorithm>
#include <mutex>

#include "base/arithmetic.h"
#include "base/check.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fourier/fourier.cpp"
#include <hwy/foreach_target.h>

#include "kernels/fourier/complex_transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {
namespace {

template <class T>
Workspace<T> workspace_in(T* scratch, const fourier::Tables<T>& tables) {
  T* first = scratch + tables.lanes;
  const int64_t size = tables.array_size();
  return {{first, first + size}, {first + 2 * size, first + 3 * size}};
}

/// Takes pairs from `given` reals, and fills up to `count` pairs with zeros.
template <class T>
void split_pairs(const T* from, int64_t given, Split<T> to, int64_t count) {
  const hn::ScalableTag<T> d;
  int64_t at = 0;
  for (; 2 * (at + kLanesFor<T>) <= given; at += kLanesFor<T>) {
    const auto low = hn::LoadU(d, from + 2 * at);
    const auto high = hn::LoadU(d, from + 2 * at + kLanesFor<T>);
    to.store({hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)}, at);
  }
  to.clear(at, count);
  for (int64_t i = 2 * at; i < given; ++i) (i % 2 == 0 ? to.real : to.imaginary)[i / 2] = from[i];
}

template <class T>
void join_pairs(Split<T> from, int64_t count, T scale, T* to) {
  const hn::ScalableTag<T> d;
  int64_t at = 0;
  for (; at + kLanesFor<T> <= count; at += kLanesFor<T>) {
    const Complex<T> x = from.load(at);
    hn::StoreInterleaved2(x.real * hn::Set(d, scale), x.imaginary * hn::Set(d, scale), d, to + 2 * at);
  }
  for (; at < count; ++at) {
    to[2 * at] = from.real[at] * scale;
    to[2 * at + 1] = from.imaginary[at] * scale;
  }
}

/// Turns the transform of a real signal's pairs into twice the signal's own, or with `inverse` the other way.
template <class T>
void fold_spectrum(const fourier::Tables<T>& tables, bool inverse, Workspace<T>& work) {
  const hn::ScalableTag<T> d;
  const Workspace<T> arrays = work;
  const int64_t length = tables.length;
  const auto direction = hn::Set(d, inverse ? T{-1} : T{1});
  for (int64_t at = 0; at <= length; at += kLanesFor<T>) {
    const Complex<T> x = arrays.data.load(at);
    const Complex<T> reversed = arrays.data.load(length - at - kLanesFor<T> + 1);
    const Complex<T> mirror = {hn::Reverse(d, reversed.real), hn::Neg(hn::Reverse(d, reversed.imaginary))};
    Complex<T> factor = Complex<T>::load(tables.fold, at);
    factor.imaginary = factor.imaginary * direction;
    arrays.spare.store(x + mirror + factor * (x - mirror), at);
  }
  work.flip();
}

template <class T>
void transform_inverse(const fourier::Tables<T>& tables, Workspace<T>& work) {
  work.data.exchange_parts();
  transform_complex(tables, work);
  work.data.exchange_parts();
}

template <class T>
void real_forward(const typename FourierKernel<T>::Task& task, const T* in, T* out, Workspace<T> work) {
  const int64_t half = task.length / 2;
  if (task.length % 2 != 0) {
    work.data.clear(0, task.length);
    std::copy_n(in, task.given, work.data.real);
    transform_complex(*task.tables, work);
    work.data.imaginary[0] = 0;
    return join_pairs(work.data, half + 1, T{1}, out);
  }
  split_pairs(in, task.given, work.data, half);
  transform_complex(*task.tables, work);
  work.data.real[half] = work.data.real[0];
  work.data.imaginary[half] = work.data.imaginary[0];
  fold_spectrum(*task.tables, false, work);
  join_pairs(work.data, half + 1, T{0.5}, out);
}

template <class T>
void real_inverse(const typename FourierKernel<T>::Task& task, const T* in, T* out, Workspace<T> work) {
  const int64_t length = task.length;
  const int64_t half = length / 2;
  const T scale = 1 / static_cast<T>(length);
  split_pairs(in, 2 * task.given, work.data, half + 1);
  work.data.imaginary[0] = 0;
  if (length % 2 != 0) {
    for (int64_t k = 1; k <= half; ++k) {
      work.data.real[length - k] = work.data.real[k];
      work.data.imaginary[length - k] = -work.data.imaginary[k];
    }
    transform_inverse(*task.tables, work);
    for (int64_t i = 0; i < length; ++i) out[i] = work.data.real[i] * scale;
    return;
  }
  work.data.imaginary[half] = 0;
  fold_spectrum(*task.tables, true, work);
  transform_inverse(*task.tables, work);
  join_pairs(work.data, half, scale, out);
}

template <class T>
void transform(const typename FourierKernel<T>::Task& task, const T* in, T* out, T* scratch) {
  Workspace<T> work = workspace_in(scratch, *task.tables);
  if (task.kind == FourierKind::RealForward) return real_forward(task, in, out, work);
  if (task.kind == FourierKind::RealInverse) return real_inverse(task, in, out, work);
  split_pairs(in, 2 * task.given, work.data, task.length);
  const bool inverse = task.kind == FourierKind::Inverse;
  (inverse ? transform_inverse<T> : transform_complex<T>)(*task.tables, work);
  join_pairs(work.data, task.length, inverse ? 1 / static_cast<T>(task.length) : T{1}, out);
}

template <class T>
void add_filter(fourier::Tables<T>& tables) {
  const int64_t size = tables.size();
  std::vector<T> scratch(4 * tables.array_size());
  Workspace<T> work = workspace_in(scratch.data(), tables);
  for (int64_t k = 0; k < tables.length; ++k) {
    for (const int64_t at : {k, (size - k) % size}) {
      work.data.real[at] = tables.chirp.real[k] / static_cast<T>(size);
      work.data.imaginary[at] = -tables.chirp.imaginary[k] / static_cast<T>(size);
    }
  }
  transform_in_four_steps(tables, work);
  const int64_t padded = round_up(size, tables.lanes);
  tables.filter = {{work.data.real, work.data.real + padded},
                   {work.data.imaginary, work.data.imaginary + padded}};
}

/// The last few short tables are kept, because with changing shapes a kernel is made for each call.
template <class T>
std::shared_ptr<const fourier::Tables<T>> tables_for(int64_t length) {
  constexpr int64_t kLongestKept = 1 << 16;
  static std::mutex mutex;
  static std::array<std::shared_ptr<const fourier::Tables<T>>, 8> recent;
  const std::scoped_lock lock(mutex);
  for (const auto& tables : recent) {
    if (tables && tables->length == length) return tables;
  }
  auto tables = std::make_shared<fourier::Tables<T>>(fourier::make_tables<T>(length, kLanesFor<T>));
  if (tables->size() != length) add_filter(*tables);
  if (length <= kLongestKept) {
    std::shift_right(recent.begin(), recent.end(), 1);
    recent.front() = tables;
  }
  return tables;
}

}  // namespace
}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

template <class T>
FourierKernel<T>::FourierKernel(FourierKind kind, int64_t length, int64_t available)
    : transform_(WEIR_SIMD_FUNCTION(transform<T>)) {
  check(length >= 1 && length <= kMaxLength, "the length of a Fourier transform is {}, expected 1 to {}",
        length, kMaxLength);
  const bool is_real = kind == FourierKind::RealForward || kind == FourierKind::RealInverse;
  task_ = {WEIR_SIMD_FUNCTION(tables_for<T>)(is_real && length % 2 == 0 ? length / 2 : length), kind, length,
           std::min(available, kind == FourierKind::RealInverse ? length / 2 + 1 : length)};
}

template <class T>
int64_t FourierKernel<T>::scratch_bytes() const {
  return 4 * task_.tables->array_size() * static_cast<int64_t>(sizeof(T));
}

template class FourierKernel<float>;
template class FourierKernel<double>;

}  // namespace weir
#endif
