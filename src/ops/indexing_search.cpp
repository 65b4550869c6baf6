// The part of ops/indexing.h that finds positions by looking at values.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/dispatch.h"
#include "ops/batching.h"
#include "ops/elementwise.h"
#include "ops/gradients/rules.h"
#include "ops/indexing.h"
#include "ops/primitive.h"

namespace weir {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kNanKey = ~uint64_t{0};

/// An unsigned number that sorts as `value` does, so that one sort serves every type. NaN comes last.
template <class T>
uint64_t sort_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return kNanKey;
    const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : static_cast<double>(value));
    return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<uint64_t>(int64_t{value}) ^ kSignBit;
  } else {
    return value;
  }
}

using KeyMaker = void (*)(const void* values, int64_t count, uint64_t* keys);

KeyMaker key_maker(DType dtype) {
  return dispatch(kRealTypes | kBoolType, dtype, []<class T>() -> KeyMaker {
    return [](const void* values, int64_t count, uint64_t* keys) {
      std::transform(static_cast<const T*>(values), static_cast<const T*>(values) + count, keys, sort_key<T>);
    };
  });
}

// TopK

void infer_top_k(Inference& op) {
  Dims shape = op.dims(0);
  const std::vector<int64_t> counts = op.ints(1);
  check(!shape.empty(), "cannot sort a scalar");
  check(counts.size() == 1, "expected one count, but got {}", counts.size());
  const int64_t k = counts[0];
  check(k == kUnknownInt || (k >= 0 && (shape.back() == kUnknownDim || k <= shape.back())),
        "cannot take {} from an axis of size {}", k, shape.back());
  shape.back() = k == kUnknownInt ? kUnknownDim : k;
  op.result(op.dtype(0), shape);
  op.result(DType::Int64, shape);
}

Kernel bind_top_k(Binding& binding) {
  const Tensor& x = binding.input(0);
  const int64_t length = x.shape().back();
  const int64_t rows = x.size() / length;
  const int64_t k = binding.output().shape().back();
  const auto width = static_cast<int64_t>(element_size(x.dtype()));
  const uint64_t flip = binding.attributes().get<bool>("largest") ? ~uint64_t{0} : 0;
  const KeyMaker make_keys = key_maker(x.dtype());
  const Scratch key_place = binding.scratch(length * int64_t{sizeof(uint64_t)});
  const Scratch order_place = binding.scratch(length * int64_t{sizeof(int64_t)});
  return [=](const Buffers& buffers) {
    auto* keys = buffers.scratch<uint64_t>(key_place);
    auto* order = buffers.scratch<int64_t>(order_place);
    const auto comes_first = [&](int64_t a, int64_t b) {
      return keys[a] == keys[b] ? a < b : (keys[a] ^ flip) < (keys[b] ^ flip);
    };
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* values = buffers.in<std::byte>(0) + row * length * width;
      make_keys(values, length, keys);
      std::iota(order, order + length, 0);
      std::nth_element(order, order + k, order + length, comes_first);
      std::sort(order, order + k, comes_first);
      for (int64_t place = 0; place < k; ++place) {
        std::memcpy(buffers.out<std::byte>(0) + (row * k + place) * width, values + order[place] * width,
                    width);
      }
      std::copy_n(order, k, buffers.out<int64_t>(1) + row * k);
    }
  };
}

// SearchSorted

void infer_search_sorted(Inference& op) {
  op.common_dtype();
  const Dims& sorted = op.dims(0);
  check(!sorted.empty(), "cannot search a scalar");
  Shape shape = op.input(1).shape;
  if (sorted.size() > 1) {
    Dims rows = sorted;
    rows.back() = kUnknownDim;
    check(shape.is_compatible_with(rows), "cannot look for values of shape {} in rows of shape {}", shape,
          Shape(sorted));
    shape = shape.refined_by(rows);
  }
  op.result(DType::Int64, shape);
}

Kernel bind_search_sorted(Binding& binding) {
  const Dims& sorted = binding.input(0).shape();
  const int64_t length = sorted.back();
  const int64_t count = binding.output().size();
  const int64_t per_row = count / sorted.sub(0, sorted.size() - 1).product();
  const bool after_equal = binding.attributes().get<bool>("after_equal");
  return dispatch(kRealTypes, binding.input(0).dtype(), [=]<class T>() -> Kernel {
    return [=](const Buffers& buffers) {
      for (int64_t index = 0; index < count; ++index) {
        const T* row = buffers.in<T>(0) + index / per_row * length;
        const T value = buffers.in<T>(1)[index];
        const auto precedes = [&](T entry) { return after_equal ? !(value < entry) : entry < value; };
        buffers.out<int64_t>()[index] = std::partition_point(row, row + length, precedes) - row;
      }
    };
  });
}

// Argwhere

void infer_argwhere(Inference& op) {
  const Shape& shape = op.input(0).shape;
  op.result(DType::Int64, Dims{kUnknownDim, shape.has_rank() ? shape.rank() : kUnknownDim});
}

/// Null if there is none. Long runs of false pass at the speed of memory.
const bool* next_true(const bool* first, const bool* last) {
  if (first != last && *first) return first;
  return static_cast<const bool*>(std::memchr(first, 1, last - first));
}

int64_t count_true(std::span<const bool> flags) {
  // Groups of a fixed size are what the compiler turns into vectors.
  constexpr size_t kGroup = 64;
  int64_t count = 0;
  for (; flags.size() >= kGroup; flags = flags.subspan(kGroup)) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(flags.data());
    count += std::accumulate(bytes, bytes + kGroup, uint8_t{0}, std::plus<uint8_t>());
  }
  return count + std::ranges::count(flags, true);
}

Tensors evaluate_argwhere(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor& x = inputs[0];
  const std::span<const bool> flags = x.values<const bool>();
  Tensor result = Tensor::empty(DType::Int64, {count_true(flags), x.rank()});
  auto* out = result.data<int64_t>();
  if (result.size() == 0) return {std::move(result)};
  const int64_t width = x.shape().back();
  const bool* row = flags.data();
  for_each_index(x.shape().sub(0, x.rank() - 1), [&](const Dims& index) {
    for (const bool* flag = row; (flag = next_true(flag, row + width)) != nullptr; ++flag) {
      for (const int64_t coordinate : index) *out++ = coordinate;
      *out++ = flag - row;
    }
    row += width;
  });
  return {std::move(result)};
}

// Unique

std::vector<uint64_t> sort_keys(const Tensor& x) {
  std::vector<uint64_t> keys(x.size());
  if (x.dtype() != DType::String) {
    key_maker(x.dtype())(x.data(), x.size(), keys.data());
    return keys;
  }
  const auto strings = x.values<const std::string_view>();
  std::vector<std::string_view> sorted(strings.begin(), strings.end());
  std::ranges::sort(sorted);
  std::ranges::transform(strings, keys.begin(), [&](std::string_view string) {
    return std::ranges::lower_bound(sorted, string) - sorted.begin();
  });
  return keys;
}

void infer_unique(Inference& op) {
  check(!op.dims(0).empty(), "a scalar has no slices to compare");
  op.result(DType::Int64, Dims{kUnknownDim});
  op.result(DType::Int64, Dims{op.dims(0)[0]});
  op.result(DType::Int64, Dims{kUnknownDim});
}

size_t hash_of(std::span<const uint64_t> keys) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(keys.data()), keys.size_bytes()});
}

Tensors evaluate_unique(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor& x = inputs[0];
  const int64_t rows = x.shape()[0];
  const int64_t width = rows == 0 ? 0 : x.size() / rows;
  const std::vector<uint64_t> keys = sort_keys(x);
  const auto keys_of = [&](int64_t row) { return std::span(keys).subspan(row * width, width); };
  const auto are_equal = [&](int64_t a, int64_t b) {
    return std::ranges::equal(keys_of(a), keys_of(b), [&](uint64_t left, uint64_t right) {
      return left == right && (left != kNanKey || !is_float(x.dtype()));
    });
  };

  Tensor inverse = Tensor::empty(DType::Int64, {rows});

  // Each row's leader is the first row that equals it. Leaders are found in a hash table that is half empty.
  std::vector<int64_t> leaders(rows);
  std::vector<int64_t> firsts;
  std::vector<int64_t> table(std::bit_ceil(static_cast<size_t>(2 * rows)), -1);
  for (int64_t row = 0; row < rows; ++row) {
    leaders[row] = row;
    // A row that holds NaN equals none, and would only crowd the table.
    if (are_equal(row, row)) {
      size_t slot = hash_of(keys_of(row)) & (table.size() - 1);
      while (table[slot] >= 0 && !are_equal(table[slot], row)) slot = (slot + 1) & (table.size() - 1);
      if (table[slot] < 0) table[slot] = row;
      leaders[row] = table[slot];
    }
    if (leaders[row] == row) firsts.push_back(row);
  }
  if (attributes.get<bool>("sorted")) {
    std::ranges::stable_sort(firsts, [&](int64_t a, int64_t b) {
      return std::ranges::lexicographical_compare(keys_of(a), keys_of(b));
    });
  }

  auto* groups = inverse.data<int64_t>();
  for (int64_t group = 0; group < std::ssize(firsts); ++group) groups[firsts[group]] = group;
  std::vector<int64_t> counts(firsts.size());
  for (int64_t row = 0; row < rows; ++row) {
    groups[row] = groups[leaders[row]];
    ++counts[groups[row]];
  }
  return {Tensor::vector<int64_t>(firsts), std::move(inverse), Tensor::vector<int64_t>(counts)};
}

}  // namespace

namespace prim {

const Primitive kTopK{.name = "top_k",
                      .infer = infer_top_k,
                      .bind = bind_top_k,
                      .value_inputs = 0b10,
                      .computes_in_f32 = true,
                      .batch = batch_leading_axes,
                      .gradient = gradients::top_k};
const Primitive kSearchSorted{.name = "search_sorted",
                              .infer = infer_search_sorted,
                              .bind = bind_search_sorted,
                              .computes_in_f32 = true};
const Primitive kArgwhere{.name = "argwhere", .infer = infer_argwhere, .evaluate = evaluate_argwhere};
const Primitive kUnique{
    .name = "unique", .infer = infer_unique, .evaluate = evaluate_unique, .computes_in_f32 = true};

}  // namespace prim

namespace ops {

Exprs top_k(Expr x, Expr k, int64_t axis, bool largest) {
  Exprs results =
      x.builder().apply_all(prim::kTopK, {move_axis(x, axis, -1), as_indices(k)}, {{"largest", largest}});
  for (Expr& result : results) result = move_axis(result, -1, axis);
  return results;
}

Expr search_sorted(Expr sorted, Expr values, bool after_equal) {
  return sorted.builder().apply(prim::kSearchSorted, {sorted, values}, {{"after_equal", after_equal}});
}

Expr argwhere(Expr x) {
  return x.builder().apply(prim::kArgwhere, x.dtype() == DType::Bool ? x : not_equal(x, like(x, 0)));
}

Exprs unique(Expr x, int64_t axis, bool sorted) {
  Exprs results = x.builder().apply_all(prim::kUnique, move_axis(x, axis, 0), {{"sorted", sorted}});
  results.insert(results.begin(), gather(x, results[0], axis));
  return results;
}

}  // namespace ops
}  // namespace weir
