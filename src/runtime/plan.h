#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/strided_copy.h"
#include "ops/primitive.h"

namespace weir {

class Frame;

/// A place in memory that is fixed once a frame has its arena and inputs.
struct Address {
  static constexpr int kAbsolute = 0;
  static constexpr int kArena = 1;
  static constexpr int kFirstInput = 2;

  int base = kAbsolute;
  int64_t offset = 0;
};

/// A core graph as a flat array of bound calls over one arena. Immutable, so any number of threads run it.
///
/// A numeric value of static shape is *planned*: it has an address. Any other is *boxed*: a `Tensor` in one
/// of the frame's registers, allocated by the call that makes it.
struct Plan {
  struct Call {
    Kernel kernel;
    /// In place of a kernel, for boxed values and control flow.
    std::function<void(Frame&, const Buffers&)> general;
    /// Into `addresses`: the inputs, the outputs, then the scratch memory.
    int first_address = 0;
    int input_count = 0;
    int address_count = 0;
  };
  /// For errors and profiles.
  struct CallInfo {
    std::string node;
    std::string_view kernel;
    std::string shapes;
    double flops = 0;
  };
  /// One of the copies that bring a planned output to the caller's memory.
  struct Delivery {
    Address from;
    int64_t to_offset;
    StridedCopy copy;
  };
  struct Port {
    ValueType type;
    /// Negative unless the value is boxed.
    int box = -1;
    std::vector<Delivery> deliveries;
    /// The input whose elements an output keeps wherever no delivery writes, if any.
    int base_input = -1;
    /// A base of its own, if the output is a large buffer that kernels can write in the caller's memory.
    int direct_base = -1;
    /// Whether a later output is the same boxed value.
    bool is_repeated = false;

    bool is_planned() const { return type.is_plannable(); }
  };

  std::vector<Call> calls;
  std::vector<CallInfo> call_infos;
  std::vector<Address> addresses;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// What the absolute addresses point into.
  Tensors constants;
  /// Of the constants that its kernels read, packed or not.
  int64_t weight_bytes = 0;
  /// Where in the arena the direct outputs lie unless a run says otherwise. Their bases follow the inputs'.
  std::vector<int64_t> direct_offsets;
  int box_count = 0;
  /// The arena, then the frame's tables of pointers.
  int64_t memory_bytes = 0;
  int64_t tables_offset = 0;
  /// Why a run may allocate, lock or call the system. Empty if it does none of those.
  std::string real_time_obstacle;
};

/// One run of a plan. No input changes until the outputs are delivered, which cannot fail.
class Frame {
 public:
  /// `memory` is aligned and holds `plan.memory_bytes`.
  Frame(const Plan& plan, std::byte* memory, const Workers& workers)
      : plan_(plan),
        workers_(workers),
        bases_(reinterpret_cast<uintptr_t*>(memory + plan.tables_offset)),
        boxes_(plan.box_count) {
    bases_[Address::kAbsolute] = 0;
    bases_[Address::kArena] = reinterpret_cast<uintptr_t>(memory);
    operands_ = bases_ + Address::kFirstInput + plan.inputs.size();
    for (const int64_t offset : plan.direct_offsets) *operands_++ = bases_[Address::kArena] + offset;
  }

  /// For a planned input, which must be dense and outlive the run.
  void set_input(size_t index, const void* data) {
    bases_[Address::kFirstInput + index] = reinterpret_cast<uintptr_t>(data);
  }
  /// For any input.
  void set_input(size_t index, const Tensor& value);

  /// Has a direct output computed in `to`, which overlaps no input. Delivering it there then costs nothing.
  void set_output(size_t index, void* to) {
    bases_[plan_.outputs[index].direct_base] = reinterpret_cast<uintptr_t>(to);
  }

  void run();
  /// Also adds each call's time to `seconds`.
  void run_timed(std::span<double> seconds);

  /// Writes a planned output, densely. If the plan was told that it replaces an input, `to` must hold that
  /// input's value, and is usually the same memory.
  void deliver(size_t index, void* to) const {
    for (const Plan::Delivery& delivery : plan_.outputs[index].deliveries) {
      const void* from = resolve(delivery.from);
      if (from != to) delivery.copy(from, static_cast<std::byte*>(to) + delivery.to_offset);
    }
  }
  /// Any output, once. It may be shared with a constant or an input, or be strided.
  Tensor take_output(size_t index);

  Tensor& box(int index) { return boxes_[index]; }

 private:
  void* resolve(Address address) const {
    return reinterpret_cast<void*>(bases_[address.base] +
                                   address.offset);  // NOLINT(performance-no-int-to-ptr)
  }
  template <class Observer>
  void run_calls(const Observer& after_call);

  const Plan& plan_;
  const Workers& workers_;
  uintptr_t* bases_;
  /// Room for one call's pointers, after the bases.
  uintptr_t* operands_ = nullptr;
  Tensors boxes_;
};

}  // namespace weir
