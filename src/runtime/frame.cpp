#include <chrono>
#include <cstring>

#include "base/check.h"
#include "runtime/plan.h"

namespace weir {

void Frame::set_input(size_t index, const Tensor& value) {
  const int box = plan_.inputs[index].box;
  if (box >= 0) {
    boxes_[box] = value;
  } else {
    set_input(index, value.data());
  }
}

template <class Observer>
void Frame::run_calls(const Observer& after_call) {
  auto* const operands = reinterpret_cast<void**>(operands_);
  const Plan::Call* const first = plan_.calls.data();
  const Plan::Call* const last = first + plan_.calls.size();
  const Plan::Call* call = first;
  try {
    for (; call != last; ++call) {
      const Address* addresses = plan_.addresses.data() + call->first_address;
      const int count = call->address_count;
      for (int i = 0; i < count; ++i) operands[i] = resolve(addresses[i]);
      const Buffers buffers{operands, call->input_count, static_cast<std::byte*>(operands[count - 1]),
                            workers_};
      if (call->kernel) [[likely]] {
        call->kernel(buffers);
      } else {
        call->general(*this, buffers);
      }
      after_call(call - first);
    }
  } catch (const Error& error) {
    throw error.within(format("node '{}'", plan_.call_infos[call - first].node));
  }
}

void Frame::run() {
  run_calls([](ptrdiff_t /*call*/) {});
}

void Frame::run_timed(std::span<double> seconds) {
  auto start = std::chrono::steady_clock::now();
  run_calls([&](ptrdiff_t call) {
    const auto now = std::chrono::steady_clock::now();
    seconds[call] += std::chrono::duration<double>(now - std::exchange(start, now)).count();
  });
}

Tensor Frame::take_output(size_t index) {
  const Plan::Port& output = plan_.outputs[index];
  if (output.type.constant) return output.type.constant;
  if (output.box >= 0) return output.is_repeated ? boxes_[output.box] : std::exchange(boxes_[output.box], {});
  Tensor value = Tensor::empty(output.type.dtype, output.type.shape.dims());
  if (output.base_input >= 0) {
    std::memcpy(value.data(), resolve({Address::kFirstInput + output.base_input, 0}), value.byte_size());
  }
  deliver(index, value.data());
  return value;
}

}  // namespace weir
