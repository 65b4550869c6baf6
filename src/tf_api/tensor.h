#pragma once

#include <memory>

#include "api/graphs/variable_slot.h"
#include "tf_api/status.h"

struct TF_Tensor {
  /// Keeps the elements alive.
  std::shared_ptr<const void> owner;
  /// Borrows the elements, so the engine copies whatever it keeps, and no deallocator runs late or on another
  /// thread. Those of a string tensor are `TF_TString`s, and this gives only their place and shape.
  weir::Tensor elements;
  TF_DataType dtype = TF_FLOAT;
  size_t byte_size = 0;
  /// What a resource names.
  weir::Slot variable;
  bool is_adopted = false;
};

namespace weir::tf_api {

/// Throws if Weir lacks the type.
DType dtype_of(TF_DataType dtype);
TF_DataType data_type_of(DType dtype);
/// A negative rank is unknown.
Shape shape_of(const int64_t* dims, int rank);

/// Valid while `tensor` is.
Tensor value_of(const TF_Tensor& tensor);
/// Copies a value that shares its memory, since the client may write to it.
TF_Tensor tensor_of(const Tensor& value);
TF_Tensor resource_of(Slot variable);

}  // namespace weir::tf_api
