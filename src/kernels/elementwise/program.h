#pragma once

#include <array>
#include <vector>

#include "kernels/activation.h"
#include "kernels/elementwise/op.h"
#include "weir/dtype.h"

namespace weir {

/// Element-wise ops over tensors of one shape. Values are numbered: the inputs first, then the result of each
/// instruction. The last is the output.
struct ElementwiseProgram {
  static constexpr int kMaxInputs = 24;
  static constexpr int kMaxInstructions = 48;

  struct Instruction {
    ElementOp op = ElementOp::Cast;
    DType result = DType::Float32;
    /// Earlier values, as many as the op takes.
    std::array<int, 3> operands{};
    Activation activation;

    friend bool operator==(const Instruction&, const Instruction&) = default;
  };

  std::vector<DType> inputs;
  std::vector<Instruction> instructions;

  DType result() const { return instructions.back().result; }
  int value_count() const { return static_cast<int>(inputs.size() + instructions.size()); }
  DType dtype_of(int value) const {
    const int input_count = static_cast<int>(inputs.size());
    return value < input_count ? inputs[value] : instructions[value - input_count].result;
  }

  friend bool operator==(const ElementwiseProgram&, const ElementwiseProgram&) = default;
};

}  // namespace weir
