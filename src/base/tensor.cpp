#include "weir/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/check.h"
#include "base/dispatch.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/strided_copy.h"

namespace weir {
namespace {

int64_t element_count(const Dims& shape) {
  for (const int64_t dim : shape) check(dim >= 0, "shape {} has a negative dimension", shape);
  return shape.product();
}

int64_t byte_count(DType dtype, const Dims& shape) {
  return checked_multiply(element_count(shape), static_cast<int64_t>(element_size(dtype)));
}

bool holds_object(DType dtype) { return dtype == DType::List || dtype == DType::Object; }

/// The views and, after them, the bytes that they show, in one allocation.
template <class Strings>
Tensor copy_strings(const Dims& shape, const Strings& strings) {
  check(std::ssize(strings) == element_count(shape), "{} strings do not fill shape {}", strings.size(),
        shape);
  const int64_t view_bytes = byte_count(DType::String, shape);
  int64_t total = view_bytes;
  for (const auto& string : strings) total += std::ssize(string);
  const auto memory = allocate(total);
  auto* view = reinterpret_cast<std::string_view*>(memory.get());
  auto* text = reinterpret_cast<char*>(memory.get() + view_bytes);
  for (const auto& string : strings) {
    *view++ = {text, string.size()};
    text = std::ranges::copy(string, text).out;
  }
  return Tensor::wrap(DType::String, shape, memory.get(), memory);
}

int64_t saturate_to_int(double value) {
  constexpr auto kLimit = static_cast<double>(std::numeric_limits<int64_t>::max());
  if (std::isnan(value)) return 0;
  return value >= kLimit ? std::numeric_limits<int64_t>::max()
                         : static_cast<int64_t>(std::max(value, -kLimit));
}

template <class To>
std::vector<To> converted(const Tensor& tensor) {
  const Tensor source = tensor.dense();
  std::vector<To> result(static_cast<size_t>(source.size()));
  dispatch(kIntegerTypes | kFloatTypes | kBoolType | kHalfTypes, source.dtype(), [&]<class T>() {
    std::ranges::transform(source.values<T>(), result.begin(), [](T value) {
      if constexpr (std::is_class_v<T>) {
        return static_cast<To>(static_cast<float>(value));
      } else {
        return static_cast<To>(value);
      }
    });
  });
  return result;
}

}  // namespace

Tensor Tensor::wrap(DType dtype, const Dims& shape, const void* data, std::shared_ptr<const void> owner) {
  check(dtype != DType::Unknown, "a tensor needs an element type");
  Tensor tensor;
  tensor.size_ = element_count(shape);
  tensor.owner_ = std::move(owner);
  tensor.data_ = const_cast<void*>(data);
  tensor.dtype_ = dtype;
  tensor.shape_ = shape;
  tensor.strides_ = dense_strides(shape);
  return tensor;
}

Tensor Tensor::empty(DType dtype, const Dims& shape) {
  if (holds_object(dtype)) unsupported("an array whose elements are of type {}", dtype);
  auto memory = allocate(byte_count(dtype, shape));
  const void* data = memory.get();
  return wrap(dtype, shape, data, std::move(memory));
}

Tensor Tensor::zeros(DType dtype, const Dims& shape) {
  Tensor tensor = empty(dtype, shape);
  std::memset(tensor.data_, 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::from_bytes(DType dtype, const Dims& shape, std::string_view bytes) {
  check(std::ssize(bytes) == byte_count(dtype, shape), "{}{} takes {} bytes, but there are {}", dtype, shape,
        byte_count(dtype, shape), bytes.size());
  Tensor tensor = empty(dtype, shape);
  if (dtype == DType::Bool) {
    std::ranges::transform(bytes, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, tensor.data<char>());
  }
  return dtype == DType::String ? tensor.clone() : tensor;
}

Tensor Tensor::from_strings(const Dims& shape, std::span<const std::string> strings) {
  return copy_strings(shape, strings);
}

Tensor Tensor::holding(DType dtype, std::shared_ptr<void> object) {
  const void* data = object.get();
  return wrap(dtype, {}, data, std::move(object));
}

std::vector<int64_t> Tensor::to_ints() const {
  if (!is_float(dtype_)) return converted<int64_t>(*this);
  std::vector<int64_t> result;
  for (const double value : to_doubles()) result.push_back(saturate_to_int(value));
  return result;
}

std::vector<double> Tensor::to_doubles() const { return converted<double>(*this); }

Tensor Tensor::clone() const {
  if (!*this || holds_object(dtype_)) return *this;
  if (dtype_ == DType::String && is_dense_) return copy_strings(shape_, values<std::string_view>());
  Tensor copy = empty(dtype_, shape_);
  copy.copy_from(*this);
  return dtype_ == DType::String ? copy_strings(shape_, copy.values<std::string_view>()) : copy;
}

Tensor Tensor::reshaped(const Dims& shape) const {
  check(element_count(shape) == size_, "cannot reshape {} to {}", shape_, shape);
  return dense().view(shape, dense_strides(shape));
}

Tensor Tensor::view(const Dims& shape, const Dims& strides, int64_t offset) const {
  check(shape.size() == strides.size(), "shape {} and strides {} differ in rank", shape, strides);
  Tensor tensor = *this;
  tensor.size_ = element_count(shape);
  if (tensor.size_ > 0)
    tensor.data_ = data<std::byte>() + offset * static_cast<int64_t>(element_size(dtype_));
  tensor.shape_ = shape;
  tensor.strides_ = strides;
  tensor.is_dense_ = weir::is_dense(shape, strides);
  return tensor;
}

Tensor Tensor::row(int64_t index) const {
  check(rank() > 0 && index >= 0 && index < shape_[0], "{} has no row {}", *this, index);
  return view(shape_.sub(1, rank()), strides_.sub(1, rank()), index * strides_[0]);
}

void Tensor::copy_from(const Tensor& source) const {
  check(source.dtype_ == dtype_ && source.shape_ == shape_, "cannot copy {} into {}", source, *this);
  if (size_ == 0) return;
  if (is_dense_ && source.is_dense_) {
    std::memmove(data_, source.data_, byte_size());
  } else {
    StridedCopy(element_size(dtype_), shape_, source.strides_, strides_)(source.data_, data_);
  }
}

void Tensor::expect_dense(DType dtype) const {
  check(dtype == dtype_, "expected elements of type {}, but the tensor is {}", dtype, *this);
  check(is_dense_, "the tensor {} is strided: call dense() first", *this);
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.size() == 0) return true;
  if (holds_object(a.dtype())) return a.data() == b.data();
  if (!a.is_dense() || !b.is_dense()) return identical(a.dense(), b.dense());
  if (a.dtype() == DType::String) {
    return std::ranges::equal(a.values<std::string_view>(), b.values<std::string_view>());
  }
  return a.data() == b.data() || std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

std::string to_string(const Tensor& tensor) {
  return tensor ? to_string(tensor.dtype()) + to_string(tensor.shape()) : "no value";
}

}  // namespace weir
