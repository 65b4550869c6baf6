#include "kernels/elementwise/row.h"

#include <cstddef>
#include <string_view>

#include "kernels/elementwise/scalar_row.h"

namespace weir {
namespace {

template <size_t kSize>
RowFunction select_row() {
  using Bytes = std::array<std::byte, kSize>;
  return ternary_row<bool, Bytes>([](bool condition, Bytes a, Bytes b) { return condition ? a : b; });
}

RowFunction select_row(DType dtype) {
  if (!is_numeric(dtype) && dtype != DType::String) return nullptr;
  switch (element_size(dtype)) {
    case 1:
      return select_row<1>();
    case 2:
      return select_row<2>();
    case 4:
      return select_row<4>();
    case 8:
      return select_row<8>();
    default:
      return select_row<16>();
  }
}

RowFunction bool_row(ElementOp op) {
  switch (op) {
    case ElementOp::Not:
      return unary_row<bool>([](bool x) { return !x; });
    case ElementOp::And:
    case ElementOp::Or:
    case ElementOp::Xor:
      return integer_row(op, DType::UInt8);
    default:
      return ordering_row<bool>(op);
  }
}

}  // namespace

RowFunction find_row(ElementOp op, DType operands, DType result, Activation::Kind activation) {
  if (const RowFunction row = simd_row(op, operands, result, activation)) return row;
  if (op == ElementOp::Cast) return cast_row(operands, result);
  if (op == ElementOp::Select) return select_row(operands);
  if (operands == DType::Bool) return bool_row(op);
  if (operands == DType::String) {
    const bool compares = op >= ElementOp::Equal && op <= ElementOp::LessEqual;
    return compares ? ordering_row<std::string_view>(op) : nullptr;
  }
  if (is_integer(operands)) return integer_row(op, operands);
  if (is_complex(operands)) return complex_row(op, operands);
  const RowFunction row = float_row(op, operands);
  return row != nullptr ? row : special_row(op, operands);
}

}  // namespace weir
