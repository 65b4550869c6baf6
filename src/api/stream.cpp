#include <algorithm>

#include "api/stream_impl.h"
#include "base/check.h"
#include "runtime/step.h"

namespace weir {

Stream::Impl::Impl(Model of) : model(std::move(of)), start_(shared().start()) {
  state.resize(start_->state.size());
  reset();
}

Stream::Impl Stream::Impl::clone() const {
  Impl copy = *this;
  for (Tensor& value : copy.state) value = value.clone();
  return copy;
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
  for (size_t i = 0; i < state.size(); ++i) reset(i);
}

void Stream::Impl::reset(size_t index) {
  assign(index, start_->state[index]);
  const size_t pairs = shared().interface.pairs.size();
  if (index >= pairs || !shared().start_depends_on_inputs()) return;
  is_unsettled.resize(pairs);
  is_unsettled[index] = true;
}

void Stream::Impl::settle(std::span<const Tensor> inputs) {
  for (size_t i = 0; i < is_unsettled.size(); ++i) {
    if (!is_unsettled[i]) continue;
    if (!start_->suits(inputs)) start_ = shared().start_for(inputs);
    if (state[i].shape() != start_->state[i].shape()) assign(i, start_->state[i]);
  }
}

const std::shared_ptr<const Specialization>& Stream::Impl::prepare(std::span<const Tensor> inputs) {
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
  return last_used_;
}

void Stream::Impl::step(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                        std::span<double> call_seconds) {
  shared().check_output_count(outputs.size());
  run_step(prepare(inputs)->plan, *shared().compiler->workers, inputs, outputs, state, call_seconds);
  is_unsettled.clear();
}

Stream::Stream(Model model) : impl_(std::make_unique<Impl>(std::move(model))) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

const Model& Stream::model() const { return impl_->model; }

TensorMap Stream::step(const TensorMap& inputs) {
  Tensors outputs(impl_->shared().output_ports.size());
  impl_->step(impl_->shared().order_inputs(inputs), outputs);
  return impl_->shared().name_outputs(std::move(outputs));
}

std::vector<Port> Stream::prepare(std::span<const Tensor> inputs) {
  const Plan& plan = impl_->prepare(inputs)->plan;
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
  for (const Plan::CallInfo& info : impl_->prepare(inputs)->plan.call_infos) {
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

void Stream::reset(std::string_view name) { impl_->reset(impl_->shared().state_index(name)); }

Stream Stream::clone() const {
  Stream copy(impl_->model);
  *copy.impl_ = impl_->clone();
  return copy;
}

std::optional<std::string> Stream::real_time_obstacle(std::span<const Tensor> inputs) {
  const Specialization& made = *impl_->prepare(inputs);
  const Plan& plan = made.plan;
  if (!plan.real_time_obstacle.empty()) return plan.real_time_obstacle;
  if (!made.is_exact) return "the shapes of the inputs or of the state keep changing";
  const std::vector<Port>& ports = impl_->shared().all_state_ports;
  for (size_t i = 0; i < ports.size(); ++i) {
    const ValueType& next = plan.outputs[plan.outputs.size() - ports.size() + i].type;
    if (!same_type(plan.inputs[inputs.size() + i].type, next))
      return format("state '{}' becomes {}", ports[i].name, next);
  }
  if (impl_->shared().compiler->workers->count() > 1) return "kernels may wait for other threads";
  return std::nullopt;
}

}  // namespace weir
