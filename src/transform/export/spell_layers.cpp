#include <algorithm>
#include <array>

#include "kernels/fourier/fourier.h"
#include "ops/execute.h"
#include "ops/layers.h"
#include "ops/primitive.h"
#include "ops/products.h"
#include "ops/recurrent.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"
#include "transform/export/spellings.h"
#include "transform/export/windows.h"

namespace weir {
namespace {

using namespace ops;
using Context = const ExportContext&;

Exprs spell_normalize(Context op) {
  const Dims axes = op.attr<Dims>("axes");
  const Expr centered = op.attr<bool>("centers") ? op[0] - mean(op[0], axes, true) : op[0];
  return centered / sqrt(mean(square(centered), axes, true) + op.attr<double>("epsilon"));
}

/// Only the form with negative padding, which crops the image, or widens a transposed convolution's result.
Exprs spell_conv(Context op) {
  Window window = op.object<Window>("window");
  if (!has_negative_padding(window)) return {};
  const bool is_transposed = op.attr<bool>("transposed");
  const auto take_negative = [&](Dims& padding) {
    Dims amounts = Dims::filled(op[0].rank(), 0);
    for (int index = 0; index < padding.size(); ++index) {
      amounts[1 + index] = std::min<int64_t>(padding[index], 0) * (is_transposed ? -1 : 1);
      padding[index] = std::max<int64_t>(padding[index], 0);
    }
    return amounts;
  };
  const Dims before = take_negative(window.before);
  const Dims after = take_negative(window.after);
  const auto convolve = [&](Expr image) {
    return op.builder().apply(prim::kConv, {image, op[1]},
                              op.node().attributes.with("window", Attribute::object(window)));
  };
  return is_transposed ? pad(convolve(op[0]), before, after) : convolve(pad(op[0], before, after));
}

/// As a product with the transforms of the unit vectors.
Exprs spell_fourier_of_pairs(Context op) {
  const auto kind = op.object<FourierKind>("kind");
  const bool takes_pairs = kind != FourierKind::RealForward;
  const Expr rows = takes_pairs ? merge_axes(op[0], op[0].rank() - 2, op[0].rank()) : op[0];
  const int64_t count = rows.dim(-1);
  const Tensor identity = Tensor::zeros(DType::Float64, {count, count});
  for (int64_t row = 0; row < count; ++row) identity.data<double>()[row * (count + 1)] = 1;
  Tensors units{takes_pairs ? Tensor::wrap(DType::Complex128, {count, count / 2}, identity.data())
                            : identity};
  const Tensor spectra = execute(prim::kFourier, units, op.node().attributes)[0];
  const int64_t width = static_cast<int64_t>(spectra.byte_size() / sizeof(double)) / count;
  const Expr basis = op.builder().constant(Tensor::wrap(DType::Float64, {count, width}, spectra.data()));
  const Expr product = matmul(rows, cast(basis, rows.dtype()));
  return kind == FourierKind::RealInverse ? product : split_axis(product, -1, width / 2, 2);
}

constexpr auto kSpellings = std::to_array<ExportRule>({
    {"normalize", spell_normalize},
    {"conv", spell_conv},
    {"recurrence", [](Context op) { return recurrence_as_loop(op.inputs(), op.node().attributes); },
     ExportRule::Phase::Early},
    {"fourier_of_pairs", spell_fourier_of_pairs},
});

}  // namespace

std::span<const ExportRule> layer_spellings() { return kSpellings; }

}  // namespace weir
