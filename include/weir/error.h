#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "weir/export.h"

namespace weir {

/// The kind of a failure. The numbers are those of TensorFlow's status codes.
enum class ErrorCode : uint8_t {
  Cancelled = 1,
  InvalidArgument = 3,
  NotFound = 5,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  OutOfRange = 11,
  Unimplemented = 12,
  Internal = 13,
  DataLoss = 15,
};

/// What Weir throws. The message names the file, node or input, and what was expected.
class WEIR_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  /// The same error, as "<where>: <message>".
  Error within(const std::string& where) const { return {code_, where + ": " + what()}; }

 private:
  ErrorCode code_;
};

}  // namespace weir
