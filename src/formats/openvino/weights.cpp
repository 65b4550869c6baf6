#include "formats/openvino/weights.h"

#include "base/arithmetic.h"
#include "base/check.h"
#include "formats/openvino/spelling.h"

namespace weir::openvino {
namespace {

/// The low half of a byte comes first.
Tensor unpack_nibbles(std::string_view bytes, bool is_signed, const Dims& shape) {
  Tensor result = Tensor::empty(is_signed ? DType::Int8 : DType::UInt8, shape);
  for (int64_t index = 0; index < result.size(); ++index) {
    const int nibble = static_cast<uint8_t>(bytes[index / 2]) >> (index % 2 * 4) & 0xf;
    result.data<int8_t>()[index] = static_cast<int8_t>(is_signed && nibble >= 8 ? nibble - 16 : nibble);
  }
  return result;
}

}  // namespace

Tensor Weights::tensor(std::string_view element_type, const Dims& shape, int64_t offset, int64_t size) {
  const bool is_packed = element_type == "u4" || element_type == "i4";
  const DType dtype = is_packed ? DType::UInt8 : parse_element_type(element_type);
  if (!is_numeric(dtype)) unsupported("a constant of type '{}'", element_type);
  const int64_t needed = is_packed
                             ? divide_up(shape.product(), 2)
                             : checked_multiply(shape.product(), static_cast<int64_t>(element_size(dtype)));
  check(size >= needed, "{}{} needs {} bytes, but its size is {}", element_type, to_string(shape), needed,
        size);

  SharedBytes part;
  if (needed > 0) {
    if (!file_) file_ = read_file(path_);
    const int64_t length = std::ssize(file_->bytes);
    check(offset >= 0 && offset <= length && size <= length - offset,
          "{} bytes at offset {} lie outside '{}', which has {}", size, offset, path_, length);
    part = file_->share(file_->bytes.substr(offset, needed));
  }
  if (is_packed) return unpack_nibbles(part.bytes, element_type == "i4", shape);
  return needed == 0 ? Tensor::empty(dtype, shape) : part.as_tensor(dtype, shape);
}

}  // namespace weir::openvino
