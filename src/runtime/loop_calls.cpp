#include <memory>

#include "ops/scan.h"
#include "runtime/general_calls.h"

namespace weir {
namespace {

/// One run of a loop's body, trip after trip. The node's input 0 steers the loop, and the others are the
/// body's inputs, of which the first `carried` are also the node's first outputs.
class Trips {
 public:
  Trips(const Plan& plan, const Slots& slots, int carried, Frame& outer, const Buffers& buffers)
      : plan_(plan),
        slots_(slots),
        carried_(carried),
        outer_(outer),
        buffers_(buffers),
        body_(plan, buffers.scratch_base, buffers.workers),
        boxed_(plan.box_count > 0 ? plan.inputs.size() : 0) {
    for (int i = 0; i < std::ssize(plan.inputs); ++i) {
      const Slot& slot = slots.inputs[i + 1];
      if (!plan.inputs[i].is_planned()) {
        boxed_[i] = slot.load(outer, buffers.in(i + 1));
        if (i >= carried) boxed_[i] = boxed_[i].dense();
      } else if (i < carried) {
        // The node's output is where a planned value lives from trip to trip.
        slots.outputs[i].store(outer, buffers.out(i), slot.load(outer, buffers.in(i + 1)));
        body_.set_input(i, buffers.out(i));
      } else {
        body_.set_input(i, slot.data(buffers.in(i + 1)));
      }
    }
  }

  Frame& body() { return body_; }

  /// The body's outputs from `first_carried` on are the next carried values.
  void run(int first_carried) {
    for (int i = 0; i < std::ssize(boxed_); ++i) {
      const int box = plan_.inputs[i].box;
      if (box >= 0) body_.box(box) = i < carried_ ? std::move(boxed_[i]) : boxed_[i];
    }
    body_.run();
    for (int i = 0; i < carried_; ++i) {
      if (plan_.inputs[i].box < 0) {
        body_.deliver(first_carried + i, buffers_.out(i));
      } else {
        boxed_[i] = body_.take_output(first_carried + i);
      }
    }
  }

  void finish() {
    for (int i = 0; i < carried_; ++i) {
      if (plan_.inputs[i].box >= 0) slots_.outputs[i].store(outer_, buffers_.out(i), std::move(boxed_[i]));
    }
  }

 private:
  const Plan& plan_;
  const Slots& slots_;
  int carried_;
  Frame& outer_;
  const Buffers& buffers_;
  Frame body_;
  Tensors boxed_;
};

int64_t byte_size(const ValueType& type) {
  return type.shape.dims().product() * static_cast<int64_t>(element_size(type.dtype));
}

struct Scan {
  std::shared_ptr<const Plan> plan;
  Slots slots;
  int carried;
  int sequences;
  /// Of one trip, for each input and each output of the body.
  std::vector<int64_t> input_bytes;
  std::vector<int64_t> output_bytes;

  void operator()(Frame& outer, const Buffers& buffers) const {
    const int64_t count = *slots.inputs[0].load(outer, buffers.in(0)).data<int64_t>();
    const auto outputs = static_cast<int>(slots.outputs.size());
    Trips trips(*plan, slots, carried, outer, buffers);
    for (int i = carried; i < carried + sequences; ++i) {
      const int box = slots.inputs[i + 1].box;
      if (box >= 0) outer.box(box) = outer.box(box).dense();
    }
    for (int i = carried; i < outputs; ++i) {
      if (slots.outputs[i].box < 0) continue;
      Dims shape = plan->outputs[i].type.shape.dims();
      shape.insert(0, count);
      outer.box(slots.outputs[i].box) = Tensor::empty(plan->outputs[i].type.dtype, shape);
    }
    const auto row = [&](const Slot& slot, const void* address, int64_t offset) {
      const void* first = slot.box >= 0 ? outer.box(slot.box).data() : slot.data(address);
      return static_cast<std::byte*>(const_cast<void*>(first)) + offset;
    };
    for (int64_t trip = 0; trip < count; ++trip) {
      for (int i = carried; i < carried + sequences; ++i) {
        trips.body().set_input(i, row(slots.inputs[i + 1], buffers.in(i + 1), trip * input_bytes[i]));
      }
      trips.run(0);
      for (int i = carried; i < outputs; ++i) {
        trips.body().deliver(i, row(slots.outputs[i], buffers.out(i), trip * output_bytes[i]));
      }
    }
  }
};

}  // namespace

GeneralCall while_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler) {
  const int carried = node.output_count();
  const auto plan = std::make_shared<const Plan>(
      make_plan(*node.attributes.get<Subgraph>("body"), compiler, {.first_output = 1, .count = carried}));
  const auto run = [plan, carried, slots = std::move(slots)](Frame& outer, const Buffers& buffers) {
    bool goes_on = slots.inputs[0].load_flag(outer, buffers.in(0));
    Trips trips(*plan, slots, carried, outer, buffers);
    while (goes_on) {
      trips.run(1);
      if (plan->outputs[0].box < 0) {
        trips.body().deliver(0, &goes_on);
      } else {
        goes_on = as_flag(trips.body().take_output(0));
      }
    }
    trips.finish();
  };
  return {run, plan->memory_bytes, plan->real_time_obstacle};
}

GeneralCall scan_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler) {
  const ScanParts parts(node);
  // A value may be both a sequence and something that stays the same, so none is moved out of its box.
  for (Slot& slot : slots.inputs) slot.is_last_use = false;
  const auto plan = std::make_shared<const Plan>(make_plan(*parts.body, compiler, {.count = parts.carried}));
  Scan scan{plan, std::move(slots), parts.carried, parts.sequences};
  for (const Plan::Port& input : plan->inputs) scan.input_bytes.push_back(byte_size(input.type));
  for (const Plan::Port& output : plan->outputs) scan.output_bytes.push_back(byte_size(output.type));
  return {std::move(scan), plan->memory_bytes, plan->real_time_obstacle};
}

}  // namespace weir
