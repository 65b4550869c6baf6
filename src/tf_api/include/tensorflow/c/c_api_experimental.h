// Editing attributes, the shapes behind handles, and reading checkpoints.

#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

// NOLINTBEGIN: this is C.
#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_CheckpointReader TF_CheckpointReader;

TF_CAPI_EXPORT void TF_SetAttr(TF_Graph* graph, TF_Operation* operation, const char* name, TF_Buffer* value,
                               TF_Status* status);
TF_CAPI_EXPORT void TFC_SetAttr(TF_Graph* graph, TF_Operation* operation, const char* name, TF_Buffer* value,
                                TF_Status* status);

TF_CAPI_EXPORT TF_Buffer* TF_GetHandleShapeAndType(TF_Graph* graph, TF_Output output);
TF_CAPI_EXPORT void TF_SetHandleShapeAndType(TF_Graph* graph, TF_Output output, const void* message,
                                             size_t length, TF_Status* status);
TF_CAPI_EXPORT TF_Buffer* TFC_GetHandleShapeAndType(TF_Graph* graph, TF_Output output);
TF_CAPI_EXPORT void TFC_SetHandleShapeAndType(TF_Graph* graph, TF_Output output, const void* message,
                                              size_t length, TF_Status* status);

TF_CAPI_EXPORT TF_CheckpointReader* TF_NewCheckpointReader(const char* prefix, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteCheckpointReader(TF_CheckpointReader* reader);
TF_CAPI_EXPORT int TF_CheckpointReaderHasTensor(TF_CheckpointReader* reader, const char* name);
TF_CAPI_EXPORT int TF_CheckpointReaderSize(TF_CheckpointReader* reader);
TF_CAPI_EXPORT const char* TF_CheckpointReaderGetVariable(TF_CheckpointReader* reader, int index);
TF_CAPI_EXPORT TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader* reader,
                                                                  const char* name);
TF_CAPI_EXPORT int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader* reader, const char* name);
TF_CAPI_EXPORT void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader* reader, const char* name,
                                                        int64_t* dims, int rank, TF_Status* status);
TF_CAPI_EXPORT TF_Tensor* TF_CheckpointReaderGetTensor(TF_CheckpointReader* reader, const char* name,
                                                       TF_Status* status);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
