#include "api/graphs/eager.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "api/graphs/access.h"
#include "api/graphs/new_node.h"
#include "base/check.h"
#include "ops/list.h"

namespace weir::graphs {
namespace {

constexpr size_t kMaxKeys = 4096;
constexpr size_t kMaxOpsPerKey = 32;

/// A graph of one node, ready to run.
struct EagerOp {
  Attributes attributes;
  int version = 0;
  std::optional<int> output_count;
  /// Empty unless the number of outputs may depend on the inputs' shapes.
  std::vector<Dims> shapes;

  std::unique_ptr<Runner> runner;
  /// For each of the runner's variables, the input that is its handle, or else its slot.
  std::vector<std::pair<int, Slot>> variables;
  /// The same for each output. One that is no handle has neither.
  std::vector<std::pair<int, Slot>> outputs;
  /// Such an op makes a new variable each time.
  bool declares_variable = false;
  bool is_plain = false;
  std::string order;

  bool suits(std::span<const Value> inputs, const Attributes& given, const NodeOptions& options) const {
    if (attributes != given || version != options.version || output_count != options.output_count)
      return false;
    return shapes.empty() || std::ranges::equal(shapes, inputs, {}, {}, [](const Value& input) {
             return Access::tensor(input).shape();
           });
  }
};

using Cache = std::unordered_map<std::string, std::vector<std::shared_ptr<EagerOp>>>;

/// The op, and each input's element type and rank or its variable.
void write_key(std::string& key, std::string_view op, std::span<const Value> inputs) {
  key.assign(op);
  for (const Value& input : inputs) {
    key.push_back(static_cast<char>(Access::tensor(input).dtype()));
    key.push_back(static_cast<char>(Access::slot(input) ? -1 : Access::tensor(input).rank()));
    if (Access::slot(input))
      key += std::to_string(reinterpret_cast<uintptr_t>(Access::slot(input)->declaration.get()));
  }
}

std::shared_ptr<EagerOp> make_op(std::string_view name, std::span<const Value> inputs,
                                 const Attributes& attributes, const NodeOptions& options) {
  EditableGraph graph{MixedFile()};
  std::vector<weir::Value> operands;
  std::vector<weir::Value> fed;
  for (const Value& input : inputs) {
    const Tensor& tensor = Access::tensor(input);
    if (Access::slot(input)) {
      operands.push_back(graph.handle_node(Access::slot(input)).output());
    } else if (tensor) {
      StaticType type{ValueType::of(tensor)};
      if (tensor.dtype() == DType::List)
        type.value.list = std::make_shared<ListType>(list_type_of(TensorList::in(tensor)));
      operands.push_back(fed.emplace_back(graph.add_input("input", type)));
    } else {
      operands.emplace_back();
    }
  }
  weir::Node& node = graph.add(
      {name, operands, Access::unwrap(attributes), std::string(name), options.version, options.output_count});

  auto op = std::make_shared<EagerOp>(EagerOp{attributes, options.version, options.output_count});
  if (has_open_outputs(graph.dialect().find_op(node)->signature)) {
    for (const Value& input : inputs) op->shapes.push_back(Access::tensor(input).shape());
  }
  const auto source_of = [&](const Slot& slot) {
    const auto input =
        std::ranges::find(inputs, slot, [](const Value& value) { return Access::slot(value); });
    return input == inputs.end() ? std::pair(-1, slot)
                                 : std::pair(static_cast<int>(input - inputs.begin()), Slot());
  };
  std::vector<weir::Value> fetched;
  for (int index = 0; index < node.output_count(); ++index) {
    const StaticType& type = graph.type(node.output(index));
    if (type.names_cell() && !type.variable) unsupported("running {} outside a graph", name);
    op->outputs.push_back(type.variable ? source_of(type.variable) : std::pair(-1, Slot()));
    op->declares_variable |= op->outputs.back().second != nullptr;
    if (!type.variable) fetched.push_back(node.output(index));
  }
  op->runner = graph.make_runner(fed, fetched, {&node});
  for (const auto& variable : op->runner->variables())
    op->variables.push_back(source_of(graph.slot_of(variable)));
  if (name == "create") op->order = node.attributes.get_or<std::string>("order", "C");
  op->is_plain = op->variables.empty() && op->order.empty();
  return op;
}

std::shared_ptr<EagerOp> find_op(std::string_view name, std::span<const Value> inputs,
                                 const Attributes& attributes, const NodeOptions& options) {
  thread_local std::pair<Cache, std::string> local;
  auto& [cache, key] = local;
  write_key(key, name, inputs);
  if (const auto found = cache.find(key); found != cache.end()) {
    for (const auto& op : found->second) {
      if (op->suits(inputs, attributes, options)) return op;
    }
  }
  std::shared_ptr<EagerOp> op = make_op(name, inputs, attributes, options);
  if (op->declares_variable) return op;
  if (cache.size() == kMaxKeys) cache.clear();
  write_key(key, name, inputs);  // A user's shape rule may have run ops.
  std::vector<std::shared_ptr<EagerOp>>& ops = cache[key];
  if (ops.size() == kMaxOpsPerKey) ops.erase(ops.begin());
  return ops.emplace_back(std::move(op));
}

constexpr auto kKindsOfNumber =
    std::to_array<std::string_view>({"a boolean", "an integer", "a float", "a complex number"});

/// A literal converts to any kind of number that is at least as general as its own.
int generality(DType dtype) {
  if (is_complex(dtype)) return 3;
  return is_float(dtype) ? 2 : static_cast<int>(is_integer(dtype));
}

}  // namespace

void run_eagerly(std::string_view name, std::span<const Value> inputs, const Attributes& attributes,
                 const NodeOptions& options, FunctionRef<void(Value&&)> take) {
  const std::shared_ptr<EagerOp> op = find_op(name, inputs, attributes, options);
  absl::InlinedVector<const Tensor*, 8> tensors;
  for (const Value& input : inputs) {
    if (Access::tensor(input)) tensors.push_back(&Access::tensor(input));
  }
  if (op->is_plain) return op->runner->run(tensors, {}, [&](Tensor&& result) { take(std::move(result)); });

  const auto slot_from = [&](const std::pair<int, Slot>& source) {
    return source.first >= 0 ? Access::slot(inputs[source.first]) : source.second;
  };
  std::vector<Slot> slots;
  for (const auto& source : op->variables) slots.push_back(slot_from(source));
  Tensors results;
  op->runner->run(tensors, slots, [&](Tensor&& result) { results.push_back(in_order(result, op->order)); });
  auto next = results.begin();
  for (const auto& source : op->outputs) {
    const Slot slot = slot_from(source);
    take(slot ? Access::eager_handle(slot) : Value(std::move(*next++)));
  }
}

Value settle_literal(const Value& value, DType dtype) {
  if (!Access::is_literal(value)) return value;
  const Tensor& numbers = Access::tensor(value);
  if (!is_numeric(dtype) && is_complex(numbers.dtype())) dtype = DType::Complex64;
  if (!is_numeric(dtype)) dtype = is_float(numbers.dtype()) ? DType::Float32 : numbers.dtype();
  if (dtype == numbers.dtype()) return numbers;
  check(generality(dtype) >= generality(numbers.dtype()) || numbers.size() == 0,
        "{} cannot stand for {}; convert an operand with astype", kKindsOfNumber[generality(numbers.dtype())],
        dtype);
  if (dtype == DType::Float32 && numbers.rank() == 0)
    return Tensor::scalar(static_cast<float>(numbers.to_doubles()[0]));
  Value converted;
  const Value input(numbers);
  run_eagerly("astype", {&input, 1}, {{"dtype", dtype}}, {},
              [&](Value&& result) { converted = std::move(result); });
  check(!is_integer(dtype) || converted.tensor().to_ints() == numbers.to_ints(), "a number does not fit {}",
        dtype);
  return converted;
}

Tensor in_order(const Tensor& zeros, std::string_view order) {
  if (order != "F" && order != "f") return zeros;
  Dims strides;
  for (int axis = 0; axis < zeros.rank(); ++axis) strides.push_back(zeros.shape().sub(0, axis).product());
  return zeros.view(zeros.shape(), strides);
}

}  // namespace weir::graphs
