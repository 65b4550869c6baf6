#pragma once

#include <string>
#include <string_view>

#include "formats/tensorflow/sorted_table.h"
#include "weir/tensor.h"

namespace weir::tensorflow {

/// The two files of a checkpoint with one shard.
struct CheckpointFiles {
  static constexpr std::string_view kIndexSuffix = ".index";
  static constexpr std::string_view kDataSuffix = ".data-00000-of-00001";

  std::string index;
  std::string data;
};

class CheckpointWriter {
 public:
  /// `type_number` is a `DataType` that the tensor's element type stores, or zero for the usual one.
  void add(const std::string& key, const Tensor& tensor, int64_t type_number = 0);
  /// An entry of another checkpoint and its bytes, whatever they hold.
  void add_stored(const std::string& key, std::string_view entry, std::string_view data);
  CheckpointFiles finish() &&;

 private:
  SortedTable entries_;
  std::string data_;
};

}  // namespace weir::tensorflow
