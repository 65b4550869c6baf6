#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/file.h"

namespace weir::onnx {

struct NamedTensor {
  std::string_view name;
  Tensor value;
};

/// Reads the tensors of one model, from messages that lie within its file.
class TensorReader {
 public:
  /// External data must lie inside `folder`.
  TensorReader(SharedBytes file, std::string folder) : file_(std::move(file)), folder_(std::move(folder)) {}

  /// While true, no message is read twice. Misaligned weights then move back over their own field's header,
  /// so that they share the file's memory and need no second copy.
  bool may_overwrite = false;

  NamedTensor read(std::string_view message);
  /// The dense form of a `SparseTensorProto`.
  NamedTensor read_sparse(std::string_view message);

 private:
  struct Fields;

  Tensor decode(const Fields& fields);
  std::string_view aligned(const Fields& fields, size_t alignment) const;
  SharedBytes external_data(const Fields& fields, int64_t byte_size);

  SharedBytes file_;
  std::string folder_;
  std::map<std::string, SharedBytes> external_files_;
};

}  // namespace weir::onnx
