#include "cli/values.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/dispatch.h"

namespace weir::cli {
namespace {

template <class Number>
std::string shortest_text(Number number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

/// Bytes that would act on a terminal or end the line are escaped.
std::string quoted_text(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "\"";
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < ' ' || code == 0x7f) {
      text += {'\\', 'x', kDigits[code / 16], kDigits[code % 16]};
    } else {
      if (byte == '"' || byte == '\\') text += '\\';
      text += byte;
    }
  }
  return text + '"';
}

}  // namespace

Tensor to_float_type(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = Tensor::empty(dtype, tensor.shape());
  dispatch(kFloatTypes | kHalfTypes, dtype, [&]<class T>() {
    using Wide = std::conditional_t<std::is_class_v<T>, float, T>;
    std::ranges::transform(tensor.to_doubles(), result.data<T>(),
                           [](double value) { return T(static_cast<Wide>(value)); });
  });
  return result;
}

Tensor repeated(const Tensor& tensor, int64_t count) {
  Dims shape = tensor.shape();
  Dims strides = tensor.strides();
  shape.insert(0, count);
  strides.insert(0, 0);
  return tensor.view(shape, strides);
}

Tensor stacked(std::span<const Tensor> tensors, int axis) {
  Dims shape = tensors.front().shape();
  shape.insert(axis, std::ssize(tensors));
  Tensor result = Tensor::empty(tensors.front().dtype(), shape);
  Dims strides = result.strides();
  strides.erase(axis);
  for (int64_t i = 0; i < std::ssize(tensors); ++i) {
    result.view(tensors.front().shape(), strides, i * result.strides()[axis]).copy_from(tensors[i]);
  }
  return result.dtype() == DType::String ? result.clone() : result;
}

std::string element_text(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::String) return quoted_text(tensor.data<std::string_view>()[index]);
  if (tensor.dtype() == DType::Bool) return tensor.data<bool>()[index] ? "true" : "false";
  return dispatch(kNumberTypes | kHalfTypes, tensor.dtype(), [&]<class T>() -> std::string {
    const T value = tensor.data<T>()[index];
    if constexpr (is_complex(kDTypeOf<T>)) {
      return shortest_text(value.real()) + (std::signbit(value.imag()) ? "" : "+") +
             shortest_text(value.imag()) + "j";
    } else if constexpr (is_half(kDTypeOf<T>)) {
      return shortest_text(static_cast<float>(value));
    } else {
      return shortest_text(value);
    }
  });
}

}  // namespace weir::cli
