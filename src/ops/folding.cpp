#include "ops/folding.h"

#include <algorithm>

#include "base/check.h"
#include "base/dispatch.h"
#include "ops/execute.h"
#include "ops/movement.h"

namespace weir {
namespace {

constexpr int64_t kSmallBytes = 256;
/// A result up to this size folds however small its inputs are.
constexpr int64_t kFreeGrowthBytes = 1 << 20;
constexpr int64_t kMaxPartialEntries = int64_t{2} * kMaxRank;

bool computes(const Primitive& p) {
  return p.view != nullptr || p.pieces != nullptr || p.bind != nullptr || p.evaluate != nullptr;
}

bool can_be_partial(const ValueType& type) {
  return (is_integer(type.dtype) || type.dtype == DType::Bool) && type.shape.is_static() &&
         type.shape.rank() <= 2 && type.shape.dims().product() <= kMaxPartialEntries;
}

std::vector<int64_t> entries_of(const ValueType& type) {
  if (type.constant) return type.constant.to_ints();
  return type.partial.empty() ? std::vector(type.shape.dims().product(), kUnknownInt) : type.partial;
}

Tensor typed_entries(const std::vector<int64_t>& entries, DType dtype, const Dims& shape) {
  Tensor tensor = Tensor::empty(dtype, shape);
  dispatch(kIntegerTypes | kBoolType, dtype, [&]<class T>() {
    std::ranges::transform(entries, tensor.data<T>(), [](int64_t entry) { return static_cast<T>(entry); });
  });
  return tensor;
}

/// Unknown entries travel through data movement as they are.
std::vector<int64_t> move_entries(const Primitive& primitive, const Application& application) {
  Tensors inputs;
  for (const Expr& input : application.inputs) {
    const size_t index = inputs.size();
    const bool steers = reads_value_of(primitive, index) || (&primitive == &prim::kGather && index == 1);
    if (steers && !input.is_constant()) return {};
    inputs.push_back(steers ? input.constant()
                            : typed_entries(entries_of(input.type()), DType::Int64, input.dims()));
  }
  return execute(primitive, inputs, application.attributes)[0].to_ints();
}

/// Computes with ones in place of unknown entries, then forgets each result that one of those reached.
std::vector<int64_t> compute_entries(const Primitive& primitive, const Application& application) {
  const Dims& shape = application.results[0].shape.dims();
  std::vector<bool> is_unknown(shape.product());
  Tensors inputs;
  for (const Expr& input : application.inputs) {
    const Layout layout = Layout::dense(input.dims()).broadcast_to(shape);
    std::vector<int64_t> entries = typed_entries(entries_of(input.type()), DType::Int64, input.dims())
                                       .view(shape, layout.strides)
                                       .to_ints();
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i] != kUnknownInt) continue;
      is_unknown[i] = true;
      entries[i] = 1;
    }
    inputs.push_back(typed_entries(entries, input.dtype(), shape));
  }
  if (std::ranges::find(is_unknown, false) == is_unknown.end()) return {};
  std::vector<int64_t> entries = execute(primitive, inputs, application.attributes)[0].to_ints();
  for (size_t i = 0; i < entries.size(); ++i) {
    if (is_unknown[i]) entries[i] = kUnknownInt;
  }
  return entries;
}

}  // namespace

bool same_constant(const Tensor& a, const Tensor& b) {
  return a && b && (a.data() == b.data() || a.byte_size() <= kSmallBytes) && identical(a, b);
}

std::optional<Tensors> Folder::fold(const Primitive& primitive, const Application& application) {
  if (primitive.is_effect || !computes(primitive)) return std::nullopt;
  if (!std::ranges::all_of(application.inputs, &Expr::is_constant)) return std::nullopt;
  Tensors inputs;
  int64_t input_bytes = 0;
  for (const Expr& input : application.inputs) {
    inputs.push_back(input.constant());
    input_bytes += static_cast<int64_t>(inputs.back().byte_size());
  }
  for (const ValueType& result : application.results) {
    // A list stays a chain of writes, which reads can see through.
    if (result.dtype == DType::List) return std::nullopt;
    const int64_t bytes =
        checked_multiply(result.shape.dims().product(), static_cast<int64_t>(element_size(result.dtype)));
    if (bytes > std::max(kFreeGrowthBytes, 4 * input_bytes)) return std::nullopt;
  }

  const bool is_large = !inputs.empty() && inputs[0].byte_size() > 16 * kSmallBytes;
  if (is_large) {
    for (auto [entry, end] = large_folds_.equal_range(inputs[0].data()); entry != end; ++entry) {
      const Folded& known = entry->second;
      if (known.primitive == &primitive && known.attributes == application.attributes &&
          std::ranges::equal(known.inputs, inputs, same_constant)) {
        return known.results;
      }
    }
  }
  Tensors operands = inputs;
  Tensors results = execute(primitive, operands, application.attributes);
  for (Tensor& result : results) result = result.dense();
  if (is_large)
    large_folds_.emplace(inputs[0].data(), Folded{&primitive, application.attributes, inputs, results});
  return results;
}

void propagate_partial(const Primitive& primitive, const Application& application) {
  if (application.results.size() != 1 || !can_be_partial(application.results[0])) return;
  if (!std::ranges::all_of(application.inputs, can_be_partial, &Expr::type)) return;
  std::vector<int64_t> entries;
  if (primitive.is_elementwise) {
    entries = compute_entries(primitive, application);
  } else if (primitive.view != nullptr || primitive.pieces != nullptr || &primitive == &prim::kGather) {
    entries = move_entries(primitive, application);
  }
  if (std::ranges::any_of(entries, [](int64_t entry) { return entry != kUnknownInt; })) {
    application.results[0].partial = std::move(entries);
  }
}

Tensor complete_partial(const ValueType& type) {
  if (type.partial.empty() || std::ranges::count(type.partial, kUnknownInt) > 0) return {};
  return typed_entries(type.partial, type.dtype, type.shape.dims());
}

}  // namespace weir
