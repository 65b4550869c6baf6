#pragma once

#include <string>

#include "tf_api/status.h"

struct TF_SessionOptions {
  std::string target;
  /// A ConfigProto.
  std::string config;
};

struct TF_DeviceList {};

namespace weir::tf_api {

inline constexpr const char* kDeviceName = "/job:localhost/replica:0/task:0/device:CPU:0";

}  // namespace weir::tf_api
