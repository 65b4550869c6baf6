#include "kernels/fourier/fourier.h"

#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "kernels/element_rows.h"
#include "kernels/every_target.h"

namespace weir {
namespace {

using Numbers = std::vector<std::complex<double>>;

WEIR_TEST_ON_EVERY_TARGET(Fourier);

Numbers by_definition(const Numbers& x, bool inverse) {
  const size_t length = x.size();
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  Numbers roots(length);
  for (size_t i = 0; i < length; ++i) roots[i] = std::polar(1.0, turn * static_cast<double>(i));
  Numbers y(length);
  for (size_t k = 0; k < length; ++k) {
    for (size_t i = 0; i < length; ++i) y[k] += x[i] * roots[i * k % length];
    if (inverse) y[k] /= static_cast<double>(length);
  }
  return y;
}

template <class T>
void expect_definition(FourierKind kind, int64_t length, int64_t available, double tolerance) {
  std::mt19937 random(length);
  const bool from_reals = kind == FourierKind::RealForward;
  const bool to_reals = kind == FourierKind::RealInverse;
  const std::vector<T> in = uniform_numbers<T>(from_reals ? available : 2 * available, random);
  Numbers x(length);
  for (int64_t i = 0; i < std::min(available, to_reals ? length / 2 + 1 : length); ++i) {
    x[i] = from_reals ? std::complex<double>(in[i]) : std::complex<double>(in[2 * i], in[2 * i + 1]);
    if (to_reals && i > 0) x[length - i] = std::conj(x[i]);
  }
  const Numbers expected = by_definition(x, to_reals || kind == FourierKind::Inverse);

  const FourierKernel<T> kernel(kind, length, available);
  std::vector<std::byte> scratch(kernel.scratch_bytes(), std::byte{0xff});
  std::vector<T> out(to_reals ? length : 2 * (from_reals ? length / 2 + 1 : length));
  kernel(in.data(), out.data(), scratch.data());
  for (size_t i = 0; i < out.size(); ++i) {
    const std::complex<double> number = expected[to_reals ? i : i / 2];
    ASSERT_NEAR(out[i], to_reals || i % 2 == 0 ? number.real() : number.imag(), tolerance * std::sqrt(length))
        << "kind " << static_cast<int>(kind) << ", length " << length;
  }
}

TEST_P(Fourier, EveryKindAndLengthMatchesTheDefinition) {
  std::vector<int64_t> lengths(36);
  std::iota(lengths.begin(), lengths.end(), 1);
  lengths.insert(lengths.end(), {49, 64, 101, 202, 320, 512});
  for (const auto kind :
       {FourierKind::Forward, FourierKind::Inverse, FourierKind::RealForward, FourierKind::RealInverse}) {
    for (const int64_t length : lengths) {
      expect_definition<float>(kind, length, length + 1, 1.5e-6);
      expect_definition<double>(kind, length, length / 3, 1e-14);
    }
  }
}

}  // namespace
}  // namespace weir
