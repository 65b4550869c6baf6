#include <algorithm>

#include "formats/tensorflow/checkpoint.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "tf_api/tensor.h"

using namespace weir;
using namespace weir::tf_api;
using namespace weir::tensorflow;

struct TF_CheckpointReader {
  TF_CheckpointReader(const std::string& folder, const std::string& prefix)
      : checkpoint(folder, prefix), entries(read_sorted_table(read_file(folder + prefix + ".index").bytes)) {
    for (const auto& [name, entry] : entries) {
      // The header has no name, and that of a slice starts with a zero.
      if (name[0] != '\0') names.push_back(name.c_str());
    }
  }

  std::string_view entry(const char* name) const {
    const auto found = entries.find(name);
    if (found == entries.end()) fail(ErrorCode::NotFound, "the checkpoint has no tensor '{}'", name);
    return found->second;
  }
  Shape shape(const char* name) const {
    return read_shape(wire::find_bytes(entry(name), bundle_field::TensorShape));
  }

  Checkpoint checkpoint;
  SortedTable entries;
  std::vector<const char*> names;
};

TF_CheckpointReader* TF_NewCheckpointReader(const char* prefix, TF_Status* status) {
  return guarded(status, [&] {
    const std::string path = prefix;
    const size_t name = path.rfind('/') + 1;
    return new TF_CheckpointReader(name == 0 ? "./" : path.substr(0, name), path.substr(name));
  });
}
void TF_DeleteCheckpointReader(TF_CheckpointReader* reader) { delete reader; }
int TF_CheckpointReaderHasTensor(TF_CheckpointReader* reader, const char* name) {
  return reader->checkpoint.has(name) ? 1 : 0;
}
int TF_CheckpointReaderSize(TF_CheckpointReader* reader) { return static_cast<int>(reader->names.size()); }
const char* TF_CheckpointReaderGetVariable(TF_CheckpointReader* reader, int index) {
  return index >= 0 && index < TF_CheckpointReaderSize(reader) ? reader->names[index] : nullptr;
}
TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader* reader, const char* name) {
  return guarded(nullptr, [&] {
    return static_cast<TF_DataType>(wire::find_integer(reader->entry(name), bundle_field::Type));
  });
}
int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader* reader, const char* name) {
  return guarded(nullptr, [&] { return reader->shape(name).rank(); });
}
void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader* reader, const char* name, int64_t* dims,
                                         int rank, TF_Status* status) {
  guarded(status, [&] {
    const Shape shape = reader->shape(name);
    check(rank == shape.rank(), "'{}' has the shape {}, which is not of rank {}", name, shape, rank);
    std::ranges::copy(shape.dims(), dims);
  });
}
TF_Tensor* TF_CheckpointReaderGetTensor(TF_CheckpointReader* reader, const char* name, TF_Status* status) {
  return guarded(status, [&] { return new TF_Tensor(tensor_of(reader->checkpoint.read(name))); });
}
