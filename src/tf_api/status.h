#pragma once

#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/check.h"
#include "tensorflow/c/c_api_experimental.h"

struct TF_Status {
  TF_Code code = TF_OK;
  std::string message;
};

namespace weir::tf_api {

/// Puts the exception being handled into `status`, which may be null.
void report_exception(TF_Status* status) noexcept;

/// Runs the body of an API function. If that throws, the result is zero or null.
template <class Body>
std::invoke_result_t<Body> guarded(TF_Status* status, const Body& body) noexcept {
  if (status != nullptr) {
    status->code = TF_OK;
    status->message.clear();
  }
  try {
    return body();
  } catch (...) {
    report_exception(status);
    return std::invoke_result_t<Body>();
  }
}

template <class T>
std::span<T> items(T* first, int64_t count) {
  check(count == 0 || (count > 0 && first != nullptr), "expected an array of {} items", count);
  return {first, static_cast<size_t>(count)};
}

inline std::string_view view_of(const void* data, size_t length) {
  return {static_cast<const char*>(data), length};
}

/// Throws if the buffer holds data already.
void fill_buffer(TF_Buffer* buffer, std::string_view bytes);

}  // namespace weir::tf_api
