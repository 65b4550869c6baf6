#include "runtime/step.h"

#include <algorithm>

#include "base/check.h"
#include "base/memory.h"
#include "runtime/flush_denormals.h"

namespace weir {
namespace {

bool has_type(const Tensor& tensor, const ValueType& type) {
  return tensor.dtype() == type.dtype && tensor.shape() == type.shape.dims();
}

bool is_writable_in_place(const Tensor& tensor, const Plan::Port& port) {
  return port.is_planned() && has_type(tensor, port.type) && tensor.is_dense() &&
         (tensor.is_borrowed() || tensor.is_unique());
}

/// Whether the tensor's memory is the caller's, and must be written rather than replaced.
bool is_callers(const Tensor& output) { return output && output.is_borrowed(); }

bool overlaps(const Tensor& a, const Tensor& b) {
  const std::less<> precedes;
  return precedes(a.data<std::byte>(), b.data<std::byte>() + b.byte_size()) &&
         precedes(b.data<std::byte>(), a.data<std::byte>() + a.byte_size());
}

/// Has kernels write large outputs where they are wanted, unless the caller has an input there too.
void set_direct_outputs(Frame& frame, const Plan& plan, std::span<const Tensor> inputs,
                        std::span<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Plan::Port& port = plan.outputs[i];
    Tensor& output = outputs[i];
    const auto is_in_the_way = [&](const Tensor& input) {
      return !input.is_dense() || overlaps(input, output);
    };
    if (port.direct_base < 0 || std::ranges::any_of(inputs, is_in_the_way)) continue;
    if (!is_writable_in_place(output, port)) {
      if (is_callers(output)) continue;
      output = Tensor::empty(port.type.dtype, port.type.shape.dims());
    }
    frame.set_output(i, output.data());
  }
}

/// Takes the results that cannot be delivered in place. This may fail, so nothing is changed yet.
Tensors take_other_results(Frame& frame, const std::vector<bool>& is_in_place,
                           std::span<const Tensor> outputs, std::span<const Tensor> state) {
  Tensors results(is_in_place.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!is_in_place[i]) results[i] = frame.take_output(i);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor& result = results[i];
    if (is_in_place[i]) continue;
    if (!result) fail(ErrorCode::FailedPrecondition, "output {} has no value on the path taken", i);
    check(!is_callers(outputs[i]) ||
              (has_type(outputs[i], ValueType::of(result)) && is_numeric(result.dtype())),
          "output {} is {}, but the memory given for it is {}", i, result, outputs[i]);
    if (!result.is_unique() || !result.is_dense()) result = result.clone();
  }
  for (size_t i = 0; i < state.size(); ++i) {
    Tensor& result = results[outputs.size() + i];
    const bool extends_state = result.owner() == state[i].owner() && result.owner().use_count() == 2;
    if (!result.is_unique() && !extends_state) result = result.clone();
  }
  return results;
}

}  // namespace

std::byte* thread_arena(int64_t bytes) {
  thread_local std::shared_ptr<std::byte> memory;
  thread_local int64_t capacity = 0;
  if (bytes > capacity) [[unlikely]] {
    memory.reset();
    capacity = 0;
    memory = allocate(bytes);
    capacity = bytes;
    std::fill_n(memory.get(), bytes, std::byte{0});  // So that no step meets a page fault.
  }
  return memory.get();
}

void run_step(const Plan& plan, const Workers& workers, std::span<const Tensor> inputs,
              std::span<Tensor> outputs, std::span<Tensor> state, std::span<double> call_seconds) {
  Frame frame(plan, thread_arena(plan.memory_bytes), workers);
  Tensors dense_copies;
  size_t index = 0;
  for (const std::span<const Tensor> arguments : {inputs, std::span<const Tensor>(state)}) {
    for (const Tensor& argument : arguments) {
      const bool needs_copy = !argument.is_dense() && plan.inputs[index].is_planned();
      frame.set_input(index++, needs_copy ? dense_copies.emplace_back(argument.clone()) : argument);
    }
  }
  if (!plan.direct_offsets.empty()) set_direct_outputs(frame, plan, inputs, outputs);
  {
    const FlushDenormals flush;
    call_seconds.empty() ? frame.run() : frame.run_timed(call_seconds);
  }

  const auto place_of = [&](size_t i) -> Tensor& {
    return i < outputs.size() ? outputs[i] : state[i - outputs.size()];
  };
  const size_t count = plan.outputs.size();
  bool is_all_in_place = true;
  for (size_t i = 0; i < count; ++i) is_all_in_place &= is_writable_in_place(place_of(i), plan.outputs[i]);
  if (is_all_in_place) [[likely]] {
    for (size_t i = 0; i < count; ++i) frame.deliver(i, place_of(i).data());
    return;
  }

  std::vector<bool> is_in_place(count);
  for (size_t i = 0; i < count; ++i) is_in_place[i] = is_writable_in_place(place_of(i), plan.outputs[i]);
  Tensors results = take_other_results(frame, is_in_place, outputs, state);
  for (size_t i = 0; i < count; ++i) {
    if (is_in_place[i]) {
      frame.deliver(i, place_of(i).data());
    } else if (i < outputs.size() && is_callers(outputs[i])) {
      outputs[i].copy_from(results[i]);
    } else {
      place_of(i) = std::move(results[i]);
    }
  }
}

}  // namespace weir
