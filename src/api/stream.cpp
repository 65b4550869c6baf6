#include <algorithm>

#include "api/stream_impl.h"
#include "base/check.h"
#include "runtime/step.h"

namespace weir {

Stream::Impl::Impl(Model of) : model(std::move(of)), start_(shared().start()) {
  state.resize(start_->state.size());
  reset();
}

void Stream::Impl::assign(size_t index, const Tensor& value) {
  Tensor& place = state[index];
  if (is_numeric(value.dtype()) && place.dtype() == value.dtype() && place.shape() == value.shape() &&
      place.is_dense()) {
    place.copy_from(value);
  } else {
    place = value.clone();
  }
}

void Stream::Impl::reset() {
  for (size_t i = 0; i < state.size(); ++i) assign(i, start_->state[i]);
  if (shared().start_depends_on_inputs()) is_unsettled.assign(shared().interface.pairs.size(), true);
}

void Stream::Impl::settle(std::span<const Tensor> inputs) {
  if (start_->suits(inputs) || std::ranges::count(is_unsettled, true) == 0) return;
  start_ = shared().start_for(inputs);
  for (size_t i = 0; i < is_unsettled.size(); ++i) {
    if (is_unsettled[i]) assign(i, start_->state[i]);
  }
}

const Specialization& Stream::Impl::prepare(std::span<const Tensor> inputs) {
  if (!is_unsettled.empty()) [[unlikely]] {
    settle(inputs);
  }
  // A plan with open dimensions is looked up again, so that an exact one is found where there is one.
  const bool still_fits = last_used_ && last_used_->is_exact &&
                          inputs.size() + state.size() == last_used_->key.size() &&
                          last_used_->accepts(inputs) && last_used_->accepts(state, inputs.size());
  if (!still_fits) [[unlikely]] {
    last_used_ = shared().specialize(inputs, state);
  }
  return *last_used_;
}

void Stream::Impl::step(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                        std::span<double> call_seconds) {
  const std::vector<Port>& ports = shared().output_ports;
  if (outputs.size() != ports.size()) [[unlikely]] {
    fail("expected {} outputs ({}), but got {}", ports.size(), quoted_names(ports), outputs.size());
  }
  run_step(prepare(inputs).plan, *shared().compiler->workers, inputs, outputs, state, call_seconds);
  is_unsettled.clear();
}

Stream::Stream(Model model) : impl_(std::make_unique<Impl>(std::move(model))) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

const Model& Stream::model() const { return impl_->model; }

TensorMap Stream::step(const TensorMap& inputs) {
  const Model::Impl& shared = impl_->shared();
  const std::vector<Endpoint>& endpoints = shared.interface.inputs;
  Tensors ordered(endpoints.size());
  for (const auto& [name, value] : inputs) {
    const size_t index = model().input_index(name);
    check(!ordered[index], "input '{}' is given twice", endpoints[index].port.name);
    ordered[index] = value;
  }
  for (size_t i = 0; i < ordered.size(); ++i) {
    if (!ordered[i])
      fail("input '{}' is missing; the inputs are {}", endpoints[i].port.name,
           quoted_names(shared.input_ports));
  }
  Tensors outputs(shared.output_ports.size());
  impl_->step(ordered, outputs);
  TensorMap named;
  for (size_t i = 0; i < outputs.size(); ++i)
    named.emplace(shared.output_ports[i].name, std::move(outputs[i]));
  return named;
}

std::vector<Port> Stream::prepare(std::span<const Tensor> inputs) {
  const Plan& plan = impl_->prepare(inputs).plan;
  thread_arena(plan.memory_bytes);
  std::vector<Port> ports = impl_->shared().output_ports;
  for (size_t i = 0; i < ports.size(); ++i) {
    const ValueType& type = plan.outputs[i].type;
    ports[i] = {ports[i].name, type.dtype == DType::Unknown ? ports[i].dtype : type.dtype, type.shape};
  }
  return ports;
}

void Stream::step(std::span<const Tensor> inputs, std::span<Tensor> outputs) { impl_->step(inputs, outputs); }

std::vector<CallProfile> Stream::profile(std::span<const Tensor> inputs) {
  std::vector<CallProfile> calls;
  for (const Plan::CallInfo& info : impl_->prepare(inputs).plan.call_infos) {
    calls.push_back({info.node, std::string(info.kernel), info.shapes, 0, info.flops});
  }
  std::vector<double> seconds(calls.size());
  Tensors outputs(impl_->shared().output_ports.size());
  impl_->step(inputs, outputs, seconds);
  for (size_t i = 0; i < calls.size(); ++i) calls[i].seconds = seconds[i];
  return calls;
}

Tensor Stream::state(std::string_view name) const {
  const Interface& interface = impl_->shared().interface;
  const size_t index = impl_->shared().state_index(name);
  if (impl_->state[index]) return impl_->state[index].clone();
  const Variable& variable = *interface.state_variables[index - interface.pairs.size()];
  if (!variable.shows_zeros || variable.dtype == DType::Unknown) return {};
  return Tensor::zeros(variable.dtype, with_free_dims_empty(variable.shape.dims()));
}

void Stream::set_state(std::string_view name, const Tensor& value) {
  const size_t index = impl_->shared().state_index(name);
  Interface::check_input({impl_->shared().state_ports[index]}, value, "state");
  impl_->assign(index, value);
  if (index < impl_->is_unsettled.size()) impl_->is_unsettled[index] = false;
}

void Stream::reset() { impl_->reset(); }

}  // namespace weir
