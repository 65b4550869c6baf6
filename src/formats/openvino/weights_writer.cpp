#include "formats/openvino/weights_writer.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/file.h"
#include "base/replace.h"

namespace weir::openvino {
namespace {

constexpr int64_t kAlignment = 16;
constexpr std::array<char, kAlignment> kZeros{};

int64_t aligned(int64_t size) { return divide_up(size, kAlignment) * kAlignment; }

}  // namespace

int64_t WeightsWriter::add(const Tensor& value) {
  if (!is_numeric(value.dtype())) unsupported("a constant of type {}", value.dtype());
  const Tensor& dense = tensors_.emplace_back(value.dense());
  const auto [place, is_new] = offsets_.try_emplace({dense.data(), dense.byte_size()}, aligned(size_));
  if (is_new) {
    pieces_.emplace_back(kZeros.data(), place->second - size_);
    pieces_.emplace_back(dense.data<char>(), dense.byte_size());
    size_ = place->second + static_cast<int64_t>(dense.byte_size());
  }
  return place->second;
}

void WeightsWriter::replace_files(const std::filesystem::path& path,
                                  FunctionRef<std::string(int64_t)> xml) const {
  const std::filesystem::path weights = std::filesystem::path(path).replace_extension(".bin");
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) ||
      !std::filesystem::is_regular_file(weights, ignored)) {
    replace_file(weights, pieces_);
    return replace_file(path, xml(0));
  }
  // Two files cannot be renamed at once. So the weights file holds a second copy of the new weights, further
  // on, which the XML points to while the start of that file changes from the old weights to the new.
  const SharedBytes old = read_file(weights);
  const int64_t shift = aligned(std::max<int64_t>(std::ssize(old.bytes), size_));
  const auto write_with_copy = [&](std::vector<std::string_view> pieces, int64_t size) {
    const std::string gap(shift - size, '\0');
    pieces.push_back(gap);
    pieces.insert(pieces.end(), pieces_.begin(), pieces_.end());
    replace_file(weights, pieces);
  };
  write_with_copy({old.bytes}, std::ssize(old.bytes));
  replace_file(path, xml(shift));
  write_with_copy(pieces_, size_);
  replace_file(path, xml(0));
  replace_file(weights, pieces_);
}

Tensor pack_nibbles(const Tensor& value) {
  const Tensor packed = Tensor::zeros(DType::UInt8, {divide_up(value.size(), 2)});
  const Tensor dense = value.dense();
  for (int64_t index = 0; index < dense.size(); ++index)
    packed.data<uint8_t>()[index / 2] |= (dense.data<uint8_t>()[index] & 0xf) << (index % 2 * 4);
  return packed;
}

}  // namespace weir::openvino
