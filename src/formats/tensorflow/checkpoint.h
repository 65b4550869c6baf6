#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/file.h"
#include "formats/tensorflow/checkpoint_writer.h"
#include "formats/tensorflow/sorted_table.h"
#include "weir/tensor.h"

namespace weir::tensorflow {

/// A checkpoint bundle: "<prefix>.index" and the shards "<prefix>.data-*". Each tensor is read from its shard
/// when it is asked for, and checked against its checksum.
class Checkpoint {
 public:
  /// `prefix` is relative to `folder`, and no file may lie outside that.
  Checkpoint(std::string folder, std::string prefix);

  bool has(std::string_view name) const { return entries_.contains(name); }
  /// `shape_and_slice` is empty for the whole tensor. "10 4 0,5:-" is the first five rows of a [10,4] tensor.
  Tensor read(std::string_view name, std::string_view shape_and_slice = {}) const;

  struct Change {
    std::string name;
    std::string shape_and_slice;
    Tensor value;
  };
  /// A copy in one shard, with some tensors changed. From then on this one is read from memory, since the
  /// copy may take the place of its files.
  CheckpointFiles rewritten(std::span<const Change> changes) const;

 private:
  struct Entry;
  struct Box;

  Entry find(std::string_view key) const;
  const std::string& shard_path(int64_t shard) const;
  SharedBytes stored_bytes(std::string_view entry) const;
  std::map<std::string, Tensor> changed_entries(std::span<const Change> changes) const;
  Tensor read_stored(const Entry& entry) const;
  Tensor assemble(std::string_view name, const Entry& whole, const Box& wanted) const;

  std::string folder_;
  std::string prefix_;
  SortedTable entries_;
  int64_t shard_count_ = 0;
  mutable std::mutex mutex_;
  /// Those that have been found to lie in the folder, which takes many system calls.
  mutable std::map<int64_t, std::string> shard_paths_;
  mutable std::map<int64_t, SharedBytes> kept_shards_;
};

}  // namespace weir::tensorflow
