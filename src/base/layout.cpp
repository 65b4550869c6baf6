#include "base/layout.h"

#include <algorithm>

namespace weir {

Dims dense_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_dense(const Dims& shape, const Dims& strides) {
  int64_t expected = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return shape.contains(0);
    expected *= shape[axis];
  }
  return true;
}

Dims inverse_permutation(const Dims& permutation) {
  Dims inverse = permutation;
  for (int axis = 0; axis < permutation.size(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Layout Layout::dense(const Dims& shape) { return {shape, dense_strides(shape)}; }

bool Layout::is_dense() const { return weir::is_dense(shape, strides); }

Layout Layout::transposed(const Dims& permutation) const {
  return {shape.pick(permutation), strides.pick(permutation), offset};
}

std::optional<Layout> Layout::reshaped(const Dims& new_shape) const {
  Layout result{new_shape, dense_strides(new_shape), offset};
  if (is_dense()) return result;
  Dims runs = shape;
  Dims run_strides = strides;
  collapse_axes(runs, {&run_strides, 1});
  // From the inside out, each new axis must divide what is left of one evenly spaced run.
  int run = runs.size() - 1;
  int64_t taken = 1;
  for (int axis = new_shape.size() - 1; axis >= 0; --axis) {
    if (new_shape[axis] > 1 && taken == runs[run]) {
      --run;
      taken = 1;
    }
    result.strides[axis] = run_strides[run] * taken;
    taken *= new_shape[axis];
    if (runs[run] % taken != 0) return std::nullopt;
  }
  return result;
}

Layout Layout::broadcast_to(const Dims& new_shape) const {
  Layout result{new_shape, Dims::filled(new_shape.size(), 0), offset};
  const int added = new_shape.size() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

void collapse_axes(Dims& shape, std::span<Dims> strides) {
  int kept = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(strides, [&](const Dims& operand) {
                          return operand[kept - 1] == operand[axis] * shape[axis];
                        });
    if (merges) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Dims& operand : strides) operand[kept - 1] = operand[axis];
  }
  shape = kept == 0 ? Dims{1} : shape.sub(0, kept);
  for (Dims& operand : strides) operand = kept == 0 ? Dims{1} : operand.sub(0, kept);
}

}  // namespace weir
