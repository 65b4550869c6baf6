#include "ops/epilogue.h"

#include "base/check.h"

namespace weir {

Epilogue Epilogue::of(const Attributes& attributes) {
  return attributes.has("epilogue") ? attributes.object<Epilogue>("epilogue") : Epilogue{};
}

void Epilogue::check_inputs(const Inference& op, const Dims& result) const {
  const int expected = addend_input() + (has_addend ? 1 : 0);
  check(op.input_count() == expected, "expected {} inputs, but got {}", expected, op.input_count());
  check(*this == Epilogue{} || op.dtype(0) == DType::Float32, "only a float32 product has an epilogue");
  if (has_bias) {
    check(op.dims(2).size() == 1, "the bias must be a vector, but is {}", op.input(2).shape);
    match_dims(op.dims(2)[0], result.back(), "the bias");
  }
  if (!has_addend) return;
  const Dims& addend = op.dims(addend_input());
  check(!addend.empty() && addend.size() <= result.size(), "cannot add {} to {}", Shape(addend),
        Shape(result));
  for (int back = 1; back <= addend.size(); ++back) {
    const int64_t size = addend[addend.size() - back];
    if (size != 1 || back == 1) match_dims(size, result[result.size() - back], "the addend");
  }
}

Dims Epilogue::addend_strides(const Binding& binding) const {
  return has_addend ? binding.layout(addend_input()).broadcast_to(binding.output().shape()).strides : Dims{};
}

bool dense_f32_rows(const Attributes& /*attributes*/, int /*index*/, DType dtype, const Layout& layout) {
  return dtype == DType::Float32 && layout.has_dense_rows();
}

}  // namespace weir
