// Tensors. TF_NewTensor adopts strings, and numbers aligned to 64 bytes. It copies other data.

#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

// NOLINTBEGIN: this is C.
#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Tensor TF_Tensor;

TF_CAPI_EXPORT TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int rank, void* data,
                                       size_t length,
                                       void (*deallocator)(void* data, size_t length, void* argument),
                                       void* argument);
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank, size_t length);
TF_CAPI_EXPORT TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);
TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int axis);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor* tensor);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor* tensor);
TF_CAPI_EXPORT void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int rank);
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to,
                                         const int64_t* dims, int rank, TF_Status* status);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
