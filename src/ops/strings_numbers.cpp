#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/printf.h>

#include "base/dispatch.h"
#include "ops/evaluated.h"
#include "ops/strings.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

/// A wider field, or more digits, is refused.
constexpr int kWidestNumber = 1 << 12;

/// What a float that is too large or too small for its type rounds to.
template <class T>
T beyond_range(std::string_view text) {
  const size_t exponent = text.find_first_of("eE");
  const bool is_tiny = exponent == std::string_view::npos ? text.find('.') < text.find_first_of("123456789")
                                                          : text[exponent + 1] == '-';
  return std::copysign(is_tiny ? T(0) : std::numeric_limits<T>::infinity(), text[0] == '-' ? T(-1) : T(1));
}

template <class T>
T parse_number(std::string_view text) {
  const std::string_view digits = text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  T value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  const bool is_whole = end == digits.data() + digits.size();
  if constexpr (std::is_floating_point_v<T>) {
    if (is_whole && error == std::errc::result_out_of_range) return beyond_range<T>(digits);
  }
  check(is_whole && error == std::errc(), "'{}' is not a number of type {}", text, kDTypeOf<T>);
  return value;
}

Tensors parse_each(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor numbers = Tensor::empty(attributes.get<DType>("dtype"), inputs[0].shape());
  dispatch(kRealTypes, numbers.dtype(), [&]<class T>() {
    std::ranges::transform(strings_of(inputs[0]), numbers.data<T>(), parse_number<T>);
  });
  return {numbers};
}

Tensors format_each(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto conversion = attributes.get<std::string>("conversion");
  StringCollector texts;
  dispatch(Types<int64_t, uint64_t, double>{}, inputs[0].dtype(), [&]<class T>() {
    for (const T number : inputs[0].values<const T>()) texts.add(fmt::sprintf(conversion, number));
  });
  return {texts.finish(inputs[0].shape())};
}

constexpr Primitive kParseNumbers = evaluated("parse_numbers", parse_each);
constexpr Primitive kFormatNumbers = evaluated("format_numbers", format_each);

std::string conversion_for(const ops::NumberFormat& format, DType dtype) {
  check(std::max(format.width, format.precision) <= kWidestNumber, "a number cannot be more than {} wide",
        kWidestNumber);
  check(format.flag == 0 || std::string_view(" +-0#").find(format.flag) != std::string_view::npos,
        "a number's fill must be one of ' ', '+', '-', '0' and '#'");
  std::string conversion = "%";
  const bool is_needless_sign = is_unsigned_integer(dtype) && (format.flag == '+' || format.flag == ' ');
  if (format.flag != 0 && !is_needless_sign) conversion += format.flag;
  if (format.width > 0) conversion += std::to_string(format.width);
  if (format.precision >= 0) conversion += "." + std::to_string(format.precision);
  if (!is_integer(dtype)) return conversion + format.conversion;
  return conversion + (is_signed_integer(dtype) ? 'd' : 'u');
}

}  // namespace

Expr ops::parse_numbers(Expr x, DType dtype) {
  const DType parsed = is_half(dtype) || dtype == DType::Bool ? DType::Float32 : dtype;
  return cast(apply_declared(kParseNumbers, {strip(x)}, {{parsed, x.shape()}}, {{"dtype", parsed}})[0],
              dtype);
}

Expr ops::format_numbers(Expr x, const NumberFormat& format) {
  Builder& builder = x.builder();
  const DType dtype = x.dtype();
  if (dtype == DType::Bool) return where(x, string_scalar(builder, "true"), string_scalar(builder, "false"));
  if (is_complex(dtype)) {
    return string_join(
        {string_scalar(builder, "("), format_numbers(real(x), format), string_scalar(builder, ","),
         format_numbers(imag(x), format), string_scalar(builder, ")")},
        "");
  }
  const Expr wide = dtype == DType::UInt64 ? x : cast(x, is_integer(dtype) ? DType::Int64 : DType::Float64);

  return apply_declared(kFormatNumbers, {wide}, {{DType::String, x.shape()}},
                        {{"conversion", conversion_for(format, dtype)}})[0];
}

}  // namespace weir
