#include "tf_api/program.h"

#include <algorithm>
#include <thread>

#include "formats/wire.h"
#include "runtime/step.h"
#include "transform/driver.h"

namespace weir::tf_api {
namespace {

int thread_count(std::string_view config) {
  constexpr uint32_t kIntraOpThreads = 2;
  const int64_t asked = wire::find_integer(config, kIntraOpThreads);
  return asked <= 1
             ? 1
             : static_cast<int>(std::min<int64_t>(asked, std::max(std::thread::hardware_concurrency(), 1U)));
}

/// To TensorFlow a resource with no value does not exist, except when it is simply read.
bool means_missing_resource(const Error& error) {
  const std::string_view message = error.what();
  return error.code() == ErrorCode::FailedPrecondition &&
         std::ranges::any_of(std::initializer_list<std::string_view>{"(AssignAddVariableOp)",
                                                                     "(AssignSubVariableOp)", "(Resource"},
                             [&](std::string_view op) { return message.find(op) != std::string_view::npos; });
}

}  // namespace

Store::Store(std::string_view config) : compiler(std::make_shared<Compiler>(thread_count(config))) {}

Slot Store::slot(const std::shared_ptr<Variable>& variable) {
  const std::scoped_lock lock(mutex_);
  Slot& slot = slots_[variable->id];
  if (!slot) slot = std::make_shared<VariableSlot>(VariableInfo{variable}, variable->initial);
  return slot;
}

Program::Program(std::shared_ptr<Source> source, const Region& region, Store& store, bool packs_weights,
                 const std::vector<Slot>& given, Tensors constants)
    : source_(std::move(source)),
      schedule_(source_->schedule(region)),
      needs_(survey(*source_, schedule_)),
      store_(store),
      packs_weights_(packs_weights),
      constants_(std::move(constants)),
      is_resource_(region.outputs.size()) {
  needs_.require_support();
  for (const auto& variable : needs_.variables) {
    if (needs_.written.contains(variable.get())) written_.push_back(slots_.size());
    const auto own =
        std::ranges::find_if(given, [&](const Slot& slot) { return slot && slot->declaration == variable; });
    slots_.push_back(own != given.end() ? *own : store.slot(variable));
  }
  for (const size_t i : written_) {
    if (std::ranges::count(slots_, slots_[i]) > 1)
      unsupported("writing variable '{}', which both the graph and a function declare,",
                  needs_.variables[i]->id);
  }
}

std::shared_ptr<const Program::Compiled> Program::current() {
  const std::scoped_lock lock(mutex_);
  if (compiled_ && (slots_.empty() || !packs_weights_ || seen_version_ == store_.version)) return compiled_;
  if (!slots_.empty()) seen_version_ = store_.version;
  const auto has_changed = [&](size_t i) {
    const Tensor& weight = compiled_->weights[i];
    const Tensor value = slots_[i]->value();
    return weight && (weight.data() != value.data() || weight.shape() != value.shape());
  };
  bool is_stale = !compiled_;
  for (size_t i = 0; !is_stale && i < slots_.size(); ++i) is_stale = has_changed(i);
  if (!is_stale) return compiled_;

  const auto made = std::make_shared<Compiled>();
  for (size_t i = 0; i < slots_.size(); ++i) {
    const bool is_weight = compiled_ ? compiled_->weights[i] && !has_changed(i)
                                     : packs_weights_ && !needs_.written.contains(needs_.variables[i].get());
    made->weights.push_back(is_weight ? slots_[i]->value() : Tensor());
  }
  made->function = std::make_unique<Function>(
      [this, weights = &made->weights](Builder& builder, const Exprs& arguments) {
        return trace(builder, arguments, *weights);
      },
      store_.compiler, Function::Options{});
  return compiled_ = made;
}

Exprs Program::trace(Builder& builder, const Exprs& arguments, const Tensors& weights) {
  const size_t input_count = schedule_.region.inputs.size() - constants_.size();
  Lowering lowering(source_, builder);
  std::vector<int64_t> cells;
  size_t next = input_count;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Expr value = weights[i] ? builder.constant(weights[i]) : arguments[next++];
    cells.push_back(builder.cell_id(lowering.declare(*needs_.variables[i], value)));
  }
  Exprs inputs = arguments.sub(0, input_count);
  for (const Tensor& constant : constants_) inputs.push_back(builder.constant(constant));
  Exprs results = lowering.lower(schedule_, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || results[i].type().dtype != DType::Handle) continue;
    const auto cell = std::ranges::find(cells, builder.cell_id(results[i]));
    if (cell == cells.end()) unsupported("fetching the handle of {}", builder.cell_name(results[i]));
    results[i] = builder.index(cell - cells.begin());
    is_resource_[i] = true;
  }
  for (const size_t i : written_) results.push_back(lowering.value_of(*needs_.variables[i]));
  return results;
}

Tensors Program::execute(Tensors arguments) {
  std::shared_lock reading(store_.turns, std::defer_lock);
  std::unique_lock writing(store_.turns, std::defer_lock);
  if (!slots_.empty()) written_.empty() ? reading.lock() : writing.lock();
  const std::shared_ptr<const Compiled> compiled = current();
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!compiled->weights[i]) arguments.push_back(slots_[i]->value());
  }
  const auto specialization = compiled->function->specialize(arguments);
  Tensors results(is_resource_.size() + written_.size());
  run_step(specialization->plan, *store_.compiler->workers, arguments, results, {});
  if (written_.empty()) return results;

  const std::span<Tensor> values = std::span(results).last(written_.size());
  for (Tensor& value : values) value = value ? value.owned().dense() : value;
  for (size_t i = 0; i < written_.size(); ++i) slots_[written_[i]]->set_value(std::move(values[i]));
  // Nothing that this program wrote is among its own weights.
  const std::scoped_lock lock(mutex_);
  seen_version_ = ++store_.version;
  return results;
}

std::vector<TF_Tensor> Program::run(Tensors inputs) {
  try {
    const Tensors results = execute(std::move(inputs));
    std::vector<TF_Tensor> outputs;
    outputs.reserve(is_resource_.size());
    for (size_t i = 0; i < is_resource_.size(); ++i)
      outputs.push_back(is_resource_[i] ? resource_of(slots_[results[i].to_ints()[0]])
                                        : tensor_of(results[i]));
    return outputs;
  } catch (const Error& error) {
    if (means_missing_resource(error)) throw Error(ErrorCode::NotFound, error.what());
    throw;
  }
}

}  // namespace weir::tf_api
