#include "ops/primitive.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/memory.h"
#include "ops/pack_cache.h"

namespace weir {

const Dims& Inference::dims(int index) const {
  if (!input(index).shape.has_rank()) throw NotYetKnown(input(index).sources);
  return input(index).shape.dims();
}

std::vector<int64_t> Inference::ints(int index) const {
  const ValueType& type = input(index);
  check(is_integer(type.dtype) && type.shape.rank() <= 1,
        "expected an integer or a vector of them, but got {}", type);
  if (type.constant) return type.constant.to_ints();
  if (!type.partial.empty()) return type.partial;
  if (!type.shape.is_static()) throw NotYetKnown(type.sources);
  return std::vector<int64_t>(type.shape.dims().product(),
                              kUnknownInt);  // NOLINT(modernize-return-braced-init-list)
}

DType Inference::common_dtype(int first) const {
  for (int index = first + 1; index < input_count(); ++index) {
    check(dtype(index) == dtype(first), "operands must have one element type, but are {} and {}",
          input(first), input(index));
  }
  return dtype(first);
}

int64_t match_dims(int64_t a, int64_t b, std::string_view what) {
  check(a == b || a == kUnknownDim || b == kUnknownDim, "{} must match, but {} is not {}", what, a, b);
  return std::max(a, b);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const Dims& shorter = (a.rank() < b.rank() ? a : b).dims();
  Dims result = (a.rank() < b.rank() ? b : a).dims();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[result.size() - shorter.size() + axis];
    const int64_t other = shorter[axis];
    if (other == 1 || other == size) continue;
    check(size == 1 || size == kUnknownDim || other == kUnknownDim, "shapes {} and {} do not broadcast", a,
          b);
    size = size == 1 ? other : std::max(size, other);
  }
  return result;
}

Scratch Binding::scratch(int64_t bytes) {
  const Scratch place{scratch_bytes_};
  scratch_bytes_ = checked_add(scratch_bytes_, round_up(bytes, kAlignment));
  return place;
}

Packed Binding::pack(int index, std::string_view tag, int64_t bytes, Packer packer) {
  if (!is_constant(index) || packs_ == nullptr) return {nullptr, std::move(packer), index, scratch(bytes)};
  consumed_inputs_ |= uint64_t{1} << index;
  return {packs_->pack(input(index), tag, bytes, packer)};
}

bool any_layout(const Attributes& /*attributes*/, int /*index*/, DType /*dtype*/, const Layout& /*layout*/) {
  return true;
}

}  // namespace weir
