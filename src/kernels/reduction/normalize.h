#pragma once

#include <cstdint>

#include "base/workers.h"
#include "kernels/reduction/reduction.h"

namespace weir {

enum class Normalization : uint8_t {
  Softmax,
  LogSoftmax,
  MeanVariance,    ///< (x - mean) / √(variance + epsilon)
  RootMeanSquare,  ///< x / √(mean(x²) + epsilon)
};

/// Normalises each line of an f32 tensor.
class NormalizeKernel {
 public:
  struct Operands {
    const float* in;
    /// May be `in`.
    float* out;
    /// Both are null, or have an entry for each place in a line. The two softmaxes ignore them.
    const float* scale = nullptr;
    const float* bias = nullptr;

    Operands at(int64_t offset) const { return {in + offset, out + offset, scale, bias}; }
  };
  using Function = void (*)(const Lines& lines, float epsilon, Operands operands);

  NormalizeKernel(Normalization kind, const Lines& lines, float epsilon = 0);

  void operator()(const Operands& operands, const Workers& workers = Workers::caller_only()) const;

 private:
  Function function_;
  Lines lines_;
  float epsilon_;
};

}  // namespace weir
