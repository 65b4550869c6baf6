#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weir {

/// Scaled as in NumPy. Complex numbers are pairs of reals.
enum class FourierKind : uint8_t {
  Forward,
  Inverse,
  RealForward,  ///< `length` reals to `length / 2 + 1` complex numbers.
  RealInverse,  ///< The reverse. It ignores the imaginary parts that a real signal's spectrum cannot have.
};

namespace fourier {
template <class T>
struct Tables;
}

/// The discrete Fourier transform of one dense row of f32 or f64, in O(n log n) for every length.
template <class T>
class FourierKernel {
 public:
  static constexpr int64_t kMaxLength = int64_t{1} << 26;

  struct Task {
    std::shared_ptr<const fourier::Tables<T>> tables;
    FourierKind kind;
    int64_t length;
    /// The elements of the input that are read. Zeros stand for the rest.
    int64_t given;
  };

  /// A row of `available` elements is cut, or padded with zeros, to what the transform takes.
  FourierKernel(FourierKind kind, int64_t length, int64_t available);

  int64_t scratch_bytes() const;
  void operator()(const T* in, T* out, std::byte* scratch) const {
    transform_(task_, in, out, reinterpret_cast<T*>(scratch));
  }

 private:
  Task task_;
  void (*transform_)(const Task& task, const T* in, T* out, T* scratch);
};

}  // namespace weir
