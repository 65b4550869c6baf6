// Statuses, buffers and strings.

#include "tf_api/status.h"

#include <cstdlib>
#include <new>

using namespace weir;
using namespace weir::tf_api;

void tf_api::report_exception(TF_Status* status) noexcept {
  if (status == nullptr) return;
  try {
    throw;
  } catch (const Error& error) {
    // Bytes that do not parse are a bad argument to TensorFlow.
    const ErrorCode code = error.code() == ErrorCode::DataLoss ? ErrorCode::InvalidArgument : error.code();
    TF_SetStatus(status, static_cast<TF_Code>(code), error.what());
  } catch (const std::bad_alloc&) {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& error) {
    TF_SetStatus(status, TF_INTERNAL, error.what());
  }
}

void tf_api::fill_buffer(TF_Buffer* buffer, std::string_view bytes) {
  check(buffer != nullptr && buffer->data == nullptr, "expected an empty buffer");
  auto* copy = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (copy == nullptr) throw std::bad_alloc();
  bytes.copy(copy, bytes.size());
  *buffer = {copy, bytes.size(), [](void* data, size_t /*length*/) { std::free(data); }};
}

const char* TF_Version() { return "2.19.1-weir"; }

TF_Status* TF_NewStatus() { return new (std::nothrow) TF_Status; }
void TF_DeleteStatus(TF_Status* status) { delete status; }
TF_Code TF_GetCode(const TF_Status* status) { return status->code; }
const char* TF_Message(const TF_Status* status) { return status->message.c_str(); }
void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  status->code = code;
  guarded(nullptr, [&] { status->message = code == TF_OK || message == nullptr ? "" : message; });
}

TF_Buffer* TF_NewBuffer() { return new (std::nothrow) TF_Buffer{}; }
TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length) {
  return guarded(nullptr, [&] {
    TF_Buffer buffer{};
    fill_buffer(&buffer, view_of(bytes, length));
    return new TF_Buffer(buffer);
  });
}
void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data_deallocator != nullptr)
    buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  delete buffer;
}
TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return *buffer; }

void TF_StringInit(TF_TString* string) { TF_TString_Init(string); }
void TF_StringCopy(TF_TString* string, const char* bytes, size_t size) {
  TF_TString_Copy(string, bytes, size);
}
void TF_StringAssignView(TF_TString* string, const char* bytes, size_t size) {
  TF_TString_AssignView(string, bytes, size);
}
const char* TF_StringGetDataPointer(const TF_TString* string) { return TF_TString_GetDataPointer(string); }
TF_TString_Type TF_StringGetType(const TF_TString* string) { return TF_TString_GetType(string); }
size_t TF_StringGetSize(const TF_TString* string) { return TF_TString_GetSize(string); }
size_t TF_StringGetCapacity(const TF_TString* string) { return TF_TString_GetCapacity(string); }
void TF_StringDealloc(TF_TString* string) { TF_TString_Dealloc(string); }
