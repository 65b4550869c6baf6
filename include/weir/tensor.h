#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/dtype.h"
#include "weir/export.h"
#include "weir/shape.h"

namespace weir {

/// A larger tensor is refused.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 34;

/// A strided view of typed memory. Copies of a `Tensor` share that memory; `clone` does not.
class WEIR_API Tensor {
 public:
  /// The null tensor, which has no value.
  Tensor() = default;

  /// Row-major, 64-byte aligned, with unspecified contents.
  static Tensor empty(DType dtype, const Dims& shape);
  static Tensor zeros(DType dtype, const Dims& shape);
  /// Over memory that `owner` keeps alive. With no owner the memory is borrowed from the caller.
  static Tensor wrap(DType dtype, const Dims& shape, const void* data,
                     std::shared_ptr<const void> owner = {});
  /// A copy of row-major `bytes`, whose length must fit the shape.
  static Tensor from_bytes(DType dtype, const Dims& shape, std::string_view bytes);
  static Tensor from_strings(const Dims& shape, std::span<const std::string> strings);
  /// A scalar of type `List` or `Object`.
  static Tensor holding(DType dtype, std::shared_ptr<void> object);

  template <class T>
  static Tensor wrap(const Dims& shape, T* data) {
    return wrap(kDTypeOf<std::remove_const_t<T>>, shape, data);
  }
  template <class T>
  static Tensor from(const Dims& shape, std::span<const T> values) {
    return from_bytes(kDTypeOf<T>, shape,
                      {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  template <class T>
  static Tensor from(const Dims& shape, std::initializer_list<T> values) {
    return from<T>(shape, std::span(values.begin(), values.size()));
  }
  template <class T>
  static Tensor vector(std::span<const T> values) {
    return from<T>({static_cast<int64_t>(values.size())}, values);
  }
  template <class T>
  static Tensor scalar(T value) {
    return from<T>({}, {value});
  }

  explicit operator bool() const { return dtype_ != DType::Unknown; }
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  /// In elements. They may be zero or negative.
  const Dims& strides() const { return strides_; }
  int rank() const { return shape_.size(); }
  int64_t size() const { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * element_size(dtype_); }

  /// Whether the elements lie in row-major order with no gaps.
  bool is_dense() const { return is_dense_; }
  bool is_borrowed() const { return !owner_; }
  /// Whether nothing else shares the memory.
  bool is_unique() const { return owner_.use_count() == 1; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The first element, unchecked.
  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }
  /// All elements. Throws unless the tensor is dense and of type `T`.
  template <class T>
  std::span<T> values() const {
    expect_dense(kDTypeOf<std::remove_const_t<T>>);
    return {data<T>(), static_cast<size_t>(size_)};
  }
  /// The elements of a boolean or real tensor, converted.
  std::vector<int64_t> to_ints() const;
  std::vector<double> to_doubles() const;

  /// A dense copy that shares nothing. A list or object is shared.
  Tensor clone() const;
  /// This tensor if it is dense, else a clone.
  Tensor dense() const { return is_dense_ ? *this : clone(); }
  /// This tensor if it keeps its memory alive, else a clone.
  Tensor owned() const { return is_borrowed() ? clone() : *this; }
  /// The same elements in another shape. Copies only if the tensor is not dense.
  Tensor reshaped(const Dims& shape) const;
  /// Another view of the same memory, starting `offset` elements on. Bounds are not checked.
  Tensor view(const Dims& shape, const Dims& strides, int64_t offset = 0) const;
  /// A view of entry `index` along the first axis.
  Tensor row(int64_t index) const;
  /// Overwrites the elements with those of a numeric tensor of the same type and shape.
  void copy_from(const Tensor& source) const;

 private:
  void expect_dense(DType dtype) const;

  std::shared_ptr<const void> owner_;
  void* data_ = nullptr;
  int64_t size_ = 0;
  DType dtype_ = DType::Unknown;
  bool is_dense_ = true;
  Dims shape_;
  Dims strides_;
};

/// Whether both have the same type, shape and bytes.
WEIR_API bool identical(const Tensor& a, const Tensor& b);
/// "float32[1,512]"
WEIR_API std::string to_string(const Tensor& tensor);

}  // namespace weir
