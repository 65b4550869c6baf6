#include <algorithm>
#include <cstdio>

#include "base/check.h"
#include "ops/batching.h"
#include "ops/control.h"
#include "ops/primitive.h"

namespace weir {
namespace {

/// The first few elements.
std::string summarize(const Tensor& tensor) {
  constexpr int64_t kShown = 8;
  const Tensor head = tensor.dense().view({std::min(tensor.size(), kShown)}, {1});
  std::string text;
  if (tensor.dtype() == DType::String) {
    text = to_text(head.values<std::string_view>());
  } else if (is_float(tensor.dtype())) {
    text = to_text(head.to_doubles());
  } else if (is_integer(tensor.dtype()) || tensor.dtype() == DType::Bool) {
    text = to_text(head.to_ints());
  } else {
    return to_string(tensor);
  }
  return tensor.rank() == 0 ? text : format("[{}{}]", text, tensor.size() > kShown ? ", ..." : "");
}

std::string with_values(std::string message, std::span<const Tensor> values) {
  for (const Tensor& value : values) message += " " + summarize(value);
  return message;
}

Kernel bind_assert(Binding& binding) {
  const int64_t count = binding.input(0).size();
  const auto code = static_cast<ErrorCode>(binding.attributes().get<int>("code"));
  const auto message = binding.attributes().get<std::string>("message");
  std::vector<std::pair<DType, Dims>> details;
  for (int i = 1; i < binding.input_count(); ++i)
    details.emplace_back(binding.input(i).dtype(), binding.input(i).shape());
  return [=](const Buffers& buffers) {
    const bool* flags = buffers.in<bool>(0);
    if (std::find(flags, flags + count, false) == flags + count) return;
    Tensors values;
    int input = 1;
    for (const auto& [dtype, shape] : details)
      values.push_back(Tensor::wrap(dtype, shape, buffers.in(input++)));
    throw Error(code, with_values(message, values));
  };
}

/// Its one result is unused: no kernel is bound to a node that has none.
const Primitive kAssert{
    .name = "assert",
    .infer =
        [](Inference& in) {
          check(in.dtype(0) == DType::Bool || in.dtype(0) == DType::Unknown,
                "a condition must be a boolean, but is {}", in.input(0));
          in.result(DType::Bool, Shape::scalar());
        },
    .bind = bind_assert,
    .is_effect = true,
    .takes_unknown_types = true,
    .batch =
        [](const Batching& op) {
          const Expr unused = op.apply(op.inputs(), op.attributes())[0];
          return Exprs{MaybeBatched{unused}.as_batch(op.size())};
        },
};

const Primitive kPrint{
    .name = "print",
    .infer = [](Inference& /*in*/) {},
    .evaluate =
        [](std::span<Tensor> inputs, const Attributes& attributes) {
          const std::string line = with_values(attributes.get<std::string>("message"), inputs) + "\n";
          std::fwrite(line.data(), 1, line.size(), stderr);
          return Tensors{};
        },
    .is_effect = true,
    .takes_unknown_types = true,
};

}  // namespace

void ops::assert_that(Expr condition, ErrorCode code, const std::string& message, const Exprs& details) {
  if (condition.is_constant() && condition.is_all(1)) return;
  Exprs inputs{condition};
  std::string text = message;
  for (const Expr& detail : details) {
    // Leading constants join the message, so that a check with only text to show never allocates.
    if (inputs.size() == 1 && detail.is_constant()) {
      text += " " + summarize(detail.constant());
    } else {
      inputs.push_back(detail);
    }
  }
  // A certain failure is raised now, so that a branch which holds it is known to fail.
  if (condition.is_constant() && inputs.size() == 1) throw Error(code, text);
  condition.builder().apply_all(kAssert, inputs, {{"code", static_cast<int>(code)}, {"message", text}});
}

void ops::print(Builder& builder, const std::string& message, const Exprs& values) {
  builder.apply_all(kPrint, values, {{"message", message}});
}

}  // namespace weir
