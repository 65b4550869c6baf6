#include "formats/onnx/tensor_reader.h"

#include <charconv>
#include <cstring>
#include <vector>

#include "base/check.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/types.h"
#include "formats/wire.h"

namespace weir::onnx {

/// A `TensorProto`.
struct TensorReader::Fields {
  explicit Fields(std::string_view message);

  std::string_view name;
  std::vector<int64_t> dims;
  int64_t type_code = 0;
  std::string_view raw;
  /// The length of the tag and size that precede `raw`. Zero if there is no raw data.
  size_t raw_header_size = 0;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  bool is_segment = false;
  bool is_external = false;
  std::map<std::string_view, std::string_view> external;
};

namespace {

Dims checked_shape(const std::vector<int64_t>& dims) {
  for (const int64_t size : dims) check(size >= 0, "a dimension cannot be {}", size);
  return Dims(dims);
}

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// Integers, booleans and the bits of half-precision floats are all listed as varints.
Tensor from_integers(DType dtype, const Dims& shape, const std::vector<int64_t>& values) {
  std::string bytes;
  for (const int64_t& value : values)
    bytes.append(reinterpret_cast<const char*>(&value), element_size(dtype));
  return Tensor::from_bytes(dtype, shape, bytes);
}

int64_t byte_count(std::string_view key, std::string_view text) {
  int64_t value = -1;
  const char* end = text.data() + text.size();
  const bool is_number = std::from_chars(text.data(), end, value).ptr == end;
  check(is_number && value >= 0, "the external data's {} '{}' is not a count of bytes", key, text);
  return value;
}

/// `indices` is either `[count]` places in row-major order or `[count, rank]` coordinates.
Tensor densify(const Tensor& values, const Tensor& indices, const Dims& shape) {
  if (!is_numeric(values.dtype())) unsupported("a sparse tensor of {}", values.dtype());
  const Dims extents = indices.rank() == 1 ? Dims{shape.product()} : shape;
  check(is_integer(indices.dtype()) && indices.size() == checked_multiply(values.size(), extents.size()),
        "the indices {} do not fit the values {} and the shape {}", indices, values, shape);
  const Tensor dense = Tensor::zeros(values.dtype(), shape);
  const std::vector<int64_t> coordinates = indices.to_ints();
  const size_t width = element_size(values.dtype());
  auto coordinate = coordinates.begin();
  for (int64_t entry = 0; entry < values.size(); ++entry) {
    int64_t place = 0;
    for (const int64_t extent : extents) {
      check(*coordinate >= 0 && *coordinate < extent, "index {} lies outside {}", *coordinate, shape);
      place = place * extent + *coordinate++;
    }
    std::memcpy(dense.data<char>() + place * width, values.data<char>() + entry * width, width);
  }
  return dense;
}

}  // namespace

TensorReader::Fields::Fields(std::string_view message) {
  for (wire::Reader in(message); in.next();) {
    switch (in.field()) {
      case tensor_proto::kName:
        name = in.bytes();
        break;
      case tensor_proto::kDims:
        in.append_to(dims);
        break;
      case tensor_proto::kDataType:
        type_code = in.integer();
        break;
      case tensor_proto::kRawData:
        raw = in.bytes();
        raw_header_size = in.encoded().size() - raw.size();
        break;
      case tensor_proto::kFloatData:
        in.append_to(floats);
        break;
      case tensor_proto::kDoubleData:
        in.append_to(doubles);
        break;
      case tensor_proto::kInt32Data:
      case tensor_proto::kInt64Data:
      case tensor_proto::kUInt64Data:
        in.append_to(integers);
        break;
      case tensor_proto::kStringData:
        strings.emplace_back(in.bytes());
        break;
      case tensor_proto::kSegment:
        is_segment = true;
        break;
      case tensor_proto::kDataLocation:
        is_external = in.boolean();
        break;
      case tensor_proto::kExternalData:
        external[wire::find_bytes(in.bytes(), entry_proto::kKey)] =
            wire::find_bytes(in.bytes(), entry_proto::kValue);
        break;
      default:
        break;
    }
  }
}

NamedTensor TensorReader::read(std::string_view message) {
  const Fields fields(message);
  try {
    return {fields.name, decode(fields)};
  } catch (const Error& error) {
    throw error.within(format("tensor '{}'", fields.name));
  }
}

NamedTensor TensorReader::read_sparse(std::string_view message) {
  std::vector<int64_t> dims;
  for (wire::Reader in(message); in.next();) {
    if (in.field() == sparse_tensor_proto::kDims) in.append_to(dims);
  }
  const NamedTensor values = read(wire::find_bytes(message, sparse_tensor_proto::kValues));
  try {
    const Tensor indices = read(wire::find_bytes(message, sparse_tensor_proto::kIndices)).value;
    return {values.name, densify(values.value, indices, checked_shape(dims))};
  } catch (const Error& error) {
    throw error.within(format("sparse tensor '{}'", values.name));
  }
}

Tensor TensorReader::decode(const Fields& fields) {
  if (fields.is_segment) unsupported("a tensor in segments");
  const DType dtype = element_type(fields.type_code);
  const Dims shape = checked_shape(fields.dims);
  if (dtype == DType::String) {
    check(std::ssize(fields.strings) == shape.product(), "the shape {} does not fit {} strings", shape,
          fields.strings.size());
    return Tensor::from_strings(shape, fields.strings);
  }
  if (fields.is_external) {
    const int64_t byte_size = checked_multiply(shape.product(), static_cast<int64_t>(element_size(dtype)));
    return external_data(fields, byte_size).as_tensor(dtype, shape);
  }
  if (!fields.raw.empty()) return file_.share(aligned(fields, element_size(dtype))).as_tensor(dtype, shape);
  if (dtype == DType::Float32 || dtype == DType::Complex64) {
    return Tensor::from_bytes(dtype, shape, bytes_of(fields.floats));
  }
  if (dtype == DType::Float64 || dtype == DType::Complex128) {
    return Tensor::from_bytes(dtype, shape, bytes_of(fields.doubles));
  }
  return from_integers(dtype, shape, fields.integers);
}

std::string_view TensorReader::aligned(const Fields& fields, size_t alignment) const {
  const size_t excess = reinterpret_cast<uintptr_t>(fields.raw.data()) % alignment;
  if (!may_overwrite || excess == 0 || excess > fields.raw_header_size) return fields.raw;
  char* start = const_cast<char*>(fields.raw.data()) - excess;
  std::memmove(start, fields.raw.data(), fields.raw.size());
  return {start, fields.raw.size()};
}

SharedBytes TensorReader::external_data(const Fields& fields, int64_t byte_size) {
  const auto count_or = [&](std::string_view key, int64_t fallback) {
    const auto entry = fields.external.find(key);
    return entry == fields.external.end() ? fallback : byte_count(key, entry->second);
  };
  const auto location = fields.external.find("location");
  check(location != fields.external.end(), "the external data has no location");
  const std::string path = path_inside(folder_, location->second);
  SharedBytes& file = external_files_[path];
  if (!file.owner) file = read_file(path);

  const int64_t offset = count_or("offset", 0);
  const int64_t length = count_or("length", byte_size);
  if (checked_add(offset, length) > std::ssize(file.bytes)) {
    fail(ErrorCode::DataLoss, "'{}' has {} bytes, too few for {} at offset {}", path, file.bytes.size(),
         length, offset);
  }
  return file.share(file.bytes.substr(offset, length));
}

}  // namespace weir::onnx
