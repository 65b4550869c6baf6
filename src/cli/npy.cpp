#include "cli/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/check.h"
#include "cli/values.h"

namespace weir::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
/// Room for any shape, so that the header can be written last.
constexpr size_t kHeaderBytes = 384;

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::Bool},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"f2", DType::Float16},
    {"f4", DType::Float32},
    {"f8", DType::Float64},
    {"c8", DType::Complex64},
    {"c16", DType::Complex128},
});

std::string_view take(std::string_view& bytes, size_t count) {
  check(count <= bytes.size(), "the .npy header is cut short");
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

uint32_t little_endian(std::string_view bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

int64_t take_count(std::string_view& text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  check(error == std::errc() && count >= 0, "the .npy header has a bad size");
  text.remove_prefix(end - text.data());
  return count;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header, which is a Python dict, from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  check(colon != std::string_view::npos, "the .npy header has no '{}'", key);
  header.remove_prefix(colon + 1);
  skip(header, " ");
  return header;
}

Dims parse_shape(std::string_view text) {
  check(take(text, 1) == "(", "the .npy header has a bad shape");
  Dims shape;
  for (skip(text, " "); !text.starts_with(')'); skip(text, "L, ")) shape.push_back(take_count(text));
  return shape;
}

std::string_view parse_descriptor(std::string_view text) {
  const std::string_view quote = take(text, 1);
  if (quote != "'" && quote != "\"") unsupported("an array of records");
  return text.substr(0, text.find(quote));
}

SharedBytes with_bytes_swapped(std::string_view bytes, size_t unit) {
  std::string swapped(bytes);
  for (size_t i = 0; i + unit <= swapped.size(); i += unit) std::reverse(&swapped[i], &swapped[i] + unit);
  return SharedBytes::from(std::move(swapped));
}

std::string utf8_from_utf32(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const uint32_t code = little_endian(take(bytes, 4));
    check(code <= 0x10ffff, "{} is not a Unicode character", code);
    constexpr auto kFirstByte = std::to_array<uint32_t>({0, 0xc0, 0xe0, 0xf0});
    const int more = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
    text += static_cast<char>(kFirstByte[more] | code >> (6 * more));
    for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
  }
  return text;
}

Tensor parse_strings(std::string_view code, const Dims& shape, std::string_view bytes) {
  const bool is_unicode = take(code, 1) == "U";
  const int64_t width = checked_multiply(take_count(code), is_unicode ? 4 : 1);
  const int64_t count = shape.product();
  check(checked_multiply(width, count) == std::ssize(bytes), "{} strings of {} bytes do not make {} bytes",
        count, width, bytes.size());
  if (width == 0) return Tensor::zeros(DType::String, shape);
  std::vector<std::string> strings(count);
  for (std::string& string : strings) {
    string = is_unicode ? utf8_from_utf32(take(bytes, width)) : std::string(take(bytes, width));
    string.erase(string.find_last_not_of('\0') + 1);
  }
  return Tensor::from_strings(shape, strings);
}

Tensor parse_elements(std::string_view descriptor, const Dims& shape, const SharedBytes& data) {
  const bool is_big_endian = descriptor.starts_with('>');
  skip(descriptor, "<>|=");
  if (descriptor.starts_with('S')) return parse_strings(descriptor, shape, data.bytes);
  if (descriptor.starts_with('U')) {
    return parse_strings(descriptor, shape, (is_big_endian ? with_bytes_swapped(data.bytes, 4) : data).bytes);
  }
  check(descriptor != "O", "the array holds pickled Python objects: save it with a numeric or bytes dtype");
  const auto* type = std::ranges::find(kTypeCodes, descriptor, &TypeCode::code);
  if (type == kTypeCodes.end()) unsupported("NumPy's element type '{}'", descriptor);
  const size_t unit = element_size(type->dtype) / (is_complex(type->dtype) ? 2 : 1);
  return (is_big_endian ? with_bytes_swapped(data.bytes, unit) : data).as_tensor(type->dtype, shape);
}

Dims reversed(Dims dims) {
  std::ranges::reverse(dims);
  return dims;
}

std::string header_for(std::string_view descriptor, const Dims& shape) {
  std::string dims;
  for (const int64_t dim : shape) dims += to_text(dim) + ",";
  constexpr size_t kLength = kHeaderBytes - kMagic.size() - 4;
  std::string header(kMagic);
  header += {1, 0, static_cast<char>(kLength % 256), static_cast<char>(kLength / 256)};
  header += "{" + format("'descr': '{}', 'fortran_order': False, 'shape': ({})", descriptor, dims) + "}";
  header.resize(kHeaderBytes - 1, ' ');
  return header + '\n';
}

}  // namespace

Tensor parse_npy(const SharedBytes& file) {
  std::string_view bytes = file.bytes;
  check(bytes.starts_with(kMagic), "not a .npy file");
  take(bytes, kMagic.size());
  const int version = static_cast<unsigned char>(take(bytes, 2).front());
  if (version < 1 || version > 3) unsupported(".npy version {}", version);
  const uint32_t header_size = little_endian(take(bytes, version == 1 ? 2 : 4));
  const std::string_view header = take(bytes, header_size);
  const std::string_view descriptor = parse_descriptor(value_of(header, "descr"));
  const Dims shape = parse_shape(value_of(header, "shape"));
  if (!value_of(header, "fortran_order").starts_with("True")) {
    return parse_elements(descriptor, shape, file.share(bytes));
  }
  const Tensor transposed = parse_elements(descriptor, reversed(shape), file.share(bytes));
  return transposed.view(shape, reversed(transposed.strides())).dense();
}

Tensor read_npy(const std::string& path) {
  const SharedBytes file = read_file(path);
  try {
    return parse_npy(file);
  } catch (const Error& error) {
    throw error.within(path);
  }
}

void NpyWriter::append(const Tensor& rows) {
  const Tensor values = rows.dtype() == DType::BFloat16 ? to_float_type(rows, DType::Float32) : rows.dense();
  if (dtype_ == DType::Unknown) {
    check(is_numeric(values.dtype()) || values.dtype() == DType::String, "NumPy files cannot hold a {}",
          values.dtype());
    dtype_ = values.dtype();
    shape_ = values.shape();
    shape_[0] = 0;
    file_.append(std::string(kHeaderBytes, ' '));
  }
  const Dims before = shape_.sub(1, shape_.size());
  const Dims now = values.shape().sub(1, values.rank());
  check(before == now, "the shape changes from {} to {}, so the steps cannot be stacked", before, now);
  shape_[0] += values.shape()[0];
  if (dtype_ == DType::String) {
    for (const std::string_view string : values.values<std::string_view>()) strings_.emplace_back(string);
  } else {
    file_.append({values.data<char>(), values.byte_size()});
  }
}

PendingFile& NpyWriter::finish() {
  if (dtype_ != DType::String) {
    const auto* type = std::ranges::find(kTypeCodes, dtype_, &TypeCode::dtype);
    check(type != kTypeCodes.end(), "there is nothing to write");
    file_.overwrite_start(
        header_for(format("{}{}", element_size(dtype_) == 1 ? "|" : "<", type->code), shape_));
    return file_;
  }
  size_t width = 1;
  for (const std::string& string : strings_) width = std::max(width, string.size());
  for (const std::string& string : strings_) file_.append(string + std::string(width - string.size(), '\0'));
  file_.overwrite_start(header_for(format("|S{}", width), shape_));
  return file_;
}

}  // namespace weir::cli
