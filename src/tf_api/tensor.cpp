#include "tf_api/tensor.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/memory.h"
#include "formats/tensorflow/data_type.h"

using namespace weir;
using namespace weir::tf_api;

namespace {

struct OwnedStrings {
  explicit OwnedStrings(size_t count) : strings(std::max<size_t>(count, 1)) {}
  OwnedStrings(const OwnedStrings&) = delete;
  OwnedStrings& operator=(const OwnedStrings&) = delete;
  ~OwnedStrings() {
    for (TF_TString& string : strings) TF_TString_Dealloc(&string);
  }

  std::vector<TF_TString> strings;
};

Dims checked_dims(const int64_t* dims, int rank) {
  const Dims shape(items(dims, rank));
  for (const int64_t size : shape) check(size >= 0, "a tensor cannot have the shape {}", shape);
  return shape;
}

size_t needed_bytes(TF_DataType dtype, const Dims& shape) {
  const size_t each = dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype);
  if (each == 0) unsupported("making a tensor of {}", tensorflow::data_type_name(dtype));
  return checked_multiply(shape.product(), static_cast<int64_t>(each));
}

TF_Tensor over(std::shared_ptr<const void> owner, const void* data, TF_DataType dtype, const Dims& shape,
               size_t bytes) {
  return {std::move(owner), Tensor::wrap(dtype_of(dtype), shape, data), dtype, bytes};
}

TF_Tensor allocated(TF_DataType dtype, const Dims& shape, size_t bytes) {
  const size_t needed = needed_bytes(dtype, shape);
  if (dtype == TF_STRING) {
    const auto owner = std::make_shared<OwnedStrings>(std::max(bytes, needed) / sizeof(TF_TString));
    return over(owner, owner->strings.data(), dtype, shape, needed);
  }
  check(bytes >= needed, "the tensor needs {} bytes, but is given {}", needed, bytes);
  const Tensor memory = Tensor::empty(DType::UInt8, {std::max<int64_t>(static_cast<int64_t>(bytes), 1)});
  return over(memory.owner(), memory.data(), dtype, shape, bytes);
}

}  // namespace

DType tf_api::dtype_of(TF_DataType dtype) {
  const DType found = tensorflow::dtype_from_number(dtype);
  if (found == DType::Unknown) unsupported("the element type {}", tensorflow::data_type_name(dtype));
  return found;
}

TF_DataType tf_api::data_type_of(DType dtype) {
  return dtype == DType::Object ? TF_VARIANT : static_cast<TF_DataType>(tensorflow::number_of(dtype));
}

Shape tf_api::shape_of(const int64_t* dims, int rank) {
  if (rank < 0) return {};
  Dims shape(items(dims, rank));
  for (int64_t& size : shape) size = std::max(size, kUnknownDim);
  return shape;
}

Tensor tf_api::value_of(const TF_Tensor& tensor) {
  if (tensor.dtype == TF_RESOURCE) unsupported("using a resource as a value");
  if (tensor.dtype != TF_STRING) return tensor.elements;
  std::vector<std::string> strings;
  for (const TF_TString& string : items(tensor.elements.data<TF_TString>(), tensor.elements.size()))
    strings.emplace_back(TF_TString_GetDataPointer(&string), TF_TString_GetSize(&string));
  return Tensor::from_strings(tensor.elements.shape(), strings);
}

TF_Tensor tf_api::tensor_of(const Tensor& value) {
  check(static_cast<bool>(value), "a result has no value");
  const TF_DataType dtype = data_type_of(value.dtype());
  if (dtype == TF_VARIANT) return {value.owner(), value, dtype};
  if (dtype == TF_STRING) {
    TF_Tensor tensor = allocated(dtype, value.shape(), 0);
    auto* next = tensor.elements.data<TF_TString>();
    const Tensor dense = value.dense();
    for (const std::string_view string : dense.values<std::string_view>())
      TF_TString_Copy(next++, string.data(), string.size());
    return tensor;
  }
  if (value.size() == 0) return allocated(dtype, value.shape(), 0);
  const Tensor own = value.is_unique() && value.is_dense() ? value : value.clone();
  return over(own.owner(), own.data(), dtype, own.shape(), own.byte_size());
}

TF_Tensor tf_api::resource_of(Slot variable) {
  return {{}, Tensor::scalar<int64_t>(0), TF_RESOURCE, sizeof(int64_t), std::move(variable)};
}

size_t TF_DataTypeSize(TF_DataType dtype) {
  const DType found = tensorflow::dtype_from_number(dtype);
  return is_numeric(found) ? element_size(found) : 0;
}

TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t length,
                        void (*deallocator)(void* data, size_t length, void* argument), void* argument) {
  return guarded(nullptr, [&] {
    const std::shared_ptr<void> owner(data, [=](void* bytes) {
      if (deallocator != nullptr) deallocator(bytes, length, argument);
    });
    const Dims shape = checked_dims(dims, rank);
    check(length >= needed_bytes(dtype, shape), "the buffer is too short");
    if (dtype == TF_STRING || reinterpret_cast<uintptr_t>(data) % kAlignment == 0) {
      auto* tensor = new TF_Tensor(over(owner, data, dtype, shape, length));
      tensor->is_adopted = true;
      return tensor;
    }
    auto* copy = new TF_Tensor(allocated(dtype, shape, length));
    std::memcpy(copy->elements.data(), data, length);
    return copy;
  });
}

TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank, size_t length) {
  return guarded(nullptr, [&] { return new TF_Tensor(allocated(dtype, checked_dims(dims, rank), length)); });
}

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) {
  return !tensor->is_adopted && tensor->owner.use_count() == 1 ? tensor : nullptr;
}

void TF_DeleteTensor(TF_Tensor* tensor) { delete tensor; }
TF_DataType TF_TensorType(const TF_Tensor* tensor) { return tensor->dtype; }
int TF_NumDims(const TF_Tensor* tensor) { return tensor->elements.rank(); }
int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < TF_NumDims(tensor) ? tensor->elements.shape()[axis] : kUnknownDim;
}
size_t TF_TensorByteSize(const TF_Tensor* tensor) { return tensor->byte_size; }
void* TF_TensorData(const TF_Tensor* tensor) { return tensor->elements.data(); }
int64_t TF_TensorElementCount(const TF_Tensor* tensor) { return tensor->elements.size(); }
bool TF_TensorIsAligned(const TF_Tensor* tensor) {
  return reinterpret_cast<uintptr_t>(TF_TensorData(tensor)) % kAlignment == 0;
}

void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int rank) {
  guarded(nullptr, [&] { tensor->elements = tensor->elements.reshaped(checked_dims(dims, rank)); });
}

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to, const int64_t* dims,
                          int rank, TF_Status* status) {
  guarded(status, [&] {
    check(TF_DataTypeSize(dtype) > 0 && TF_DataTypeSize(from->dtype) > 0, "only numbers can be bitcast");
    const Dims shape = checked_dims(dims, rank);
    const size_t bytes = needed_bytes(dtype, shape);
    check(bytes == from->elements.byte_size(), "{} bytes cannot become {}", from->elements.byte_size(),
          bytes);
    const bool is_adopted = from->is_adopted;
    *to = over(from->owner, from->elements.data(), dtype, shape, bytes);
    to->is_adopted = is_adopted;
  });
}
