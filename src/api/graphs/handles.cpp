// Attributes, values, variables and nodes as users hold them.

#include <algorithm>
#include <atomic>

#include "api/graphs/eager.h"
#include "api/graphs/recording.h"
#include "base/check.h"
#include "ops/list.h"
#include "weir/ops.h"

namespace weir::graphs {
namespace {

Graph graph_of_body(const weir::Graph& body, const std::shared_ptr<const MixedFile>& dialect) {
  MixedFile file = dialect ? *dialect : MixedFile();
  file.graph =
      std::shared_ptr<weir::Graph>(std::shared_ptr<void>(), const_cast<weir::Graph*>(&body));  // Only read.
  Signature& signature = (file.signatures = {{}})[0];
  for (const weir::Value input : body.inputs())
    signature.inputs.push_back({{input.node->name, input.type().dtype, input.type().shape}, input});
  for (const weir::Value output : body.outputs())
    signature.outputs.push_back({{format("output_{}", signature.outputs.size())}, output});
  return Access::wrap(std::make_shared<EditableGraph>(file));
}

StaticType static_type(const Value& value) {
  if (value.is_symbolic()) return Access::graph(value)->type(Access::unwrap(value));
  if (Access::slot(value)) return {{DType::Handle, Shape::scalar()}, Access::slot(value)};
  StaticType type{ValueType::of(value.tensor())};
  if (value.dtype() == DType::List)
    type.value.list = std::make_shared<ListType>(list_type_of(TensorList::in(value.tensor())));
  return type;
}

Tensor computed(const Value& value) {
  if (!value.is_symbolic()) return settle_literal(value).tensor().clone();
  return Access::graph(value)->run({}, {Access::unwrap(value)}, {})[0];
}

/// Of a graph's variable, the read node comes right after the handle's.
Variable make_variable(DType dtype, const Shape& shape, const VariableOptions& options,
                       const Tensor& initial) {
  static std::atomic<int64_t> next_uid = 0;
  check(dtype != DType::Unknown, "variable '{}' needs an element type", options.name);
  const SharedGraph& scopes = recorder();
  const SharedGraph graph = outermost(scopes);
  VariableInfo info{.name = options.name.empty() ? "Variable" : options.name,
                    .is_trainable = options.trainable.value_or(is_float(dtype)),
                    .aggregation = options.aggregation,
                    .device = scopes ? scopes->recording.device : "",
                    .caching_device = options.caching_device};
  if (options.element_type) {
    check(dtype == DType::List, "variable '{}' holds no list, so it has no element type", info.name);
    info.list =
        std::make_shared<ListType>(ListType{options.element_type->dtype, options.element_type->shape, true});
  } else if (initial.dtype() == DType::List) {
    info.list = std::make_shared<ListType>(ListType{TensorList::in(initial).dtype, {}, true});
  }
  check(!initial || shape.is_compatible_with(initial.shape()),
        "variable '{}' has shape {}, so it cannot take {}", info.name, shape, initial);
  if (graph) info.name = graph->unique_name(scopes->recording.name_prefix + info.name);
  info.declaration = std::make_shared<weir::Variable>(
      weir::Variable{graph ? info.name : format("{}-{}", info.name, next_uid++), dtype, shape});
  const auto slot = std::make_shared<VariableSlot>(info, initial);
  if (!graph) return Access::wrap(nullptr, slot);

  graph->release_name(info.name);
  const weir::Node& handle = graph->handle_node(slot);
  graph->collections["variables"].push_back(handle.id());
  if (info.is_trainable) graph->collections["trainable_variables"].push_back(handle.id());
  weir::Node& read =
      graph->add({.op = "read_variable", .inputs = {handle.output()}, .name = info.name + "/read"});
  read.device = info.device;
  graph->recording.accesses[info.declaration.get()].reads_since.push_back(read.id());
  return Access::wrap(graph, slot);
}

Variable initialized_variable(const Value& initial, const VariableOptions& options) {
  const Scope recording = record_into(graph_for({&initial, 1}));
  const Tensor value = computed(initial);
  return make_variable(value.dtype(), options.shape.value_or(value.shape()), options, value);
}

/// An index with one array in it: the array's place is sliced whole, and then gathered from.
Value gather_at(const Value& x, std::vector<Index> indices, size_t place) {
  const Value array = std::get<Value>(indices[place]);
  if (array.dtype() == DType::Bool) {
    check(indices.size() == 1, "an index of booleans must stand alone");
    return gather_nd(x, argwhere(array));
  }
  indices[place] = Slice{};
  check(
      std::ranges::none_of(indices, [](const Index& index) { return std::holds_alternative<Value>(index); }),
      "an array in an index goes only with slices, an ellipsis and new axes");
  const bool follows_ellipsis = std::ranges::any_of(std::span(indices).first(place), [](const Index& index) {
    return std::holds_alternative<IndexMark>(index) && std::get<IndexMark>(index) == kEllipsis;
  });
  return take(x.at(indices), array,
              static_cast<int64_t>(place) - (follows_ellipsis ? std::ssize(indices) : 0));
}

}  // namespace

Attribute Access::wrap(weir::Attribute value, std::shared_ptr<const MixedFile> dialect) {
  Attribute wrapped;
  wrapped.impl_ = std::make_shared<Attribute::Impl>(Attribute::Impl{std::move(value), std::move(dialect)});
  return wrapped;
}

Attributes Access::wrap(const weir::Attributes& attributes) {
  Attributes wrapped;
  for (const auto& [name, value] : attributes) wrapped.emplace(name, wrap(value));
  return wrapped;
}

weir::Attributes Access::unwrap(const Attributes& attributes) {
  weir::Attributes unwrapped;
  for (const auto& [name, value] : attributes) unwrapped.set(name, unwrap(value));
  return unwrapped;
}

Node Access::wrap(const SharedGraph& graph, const weir::Node& node) {
  Node wrapped;
  wrapped.graph_ = graph;
  wrapped.id_ = node.id();
  return wrapped;
}

Value Access::wrap(const SharedGraph& graph, weir::Value value) {
  Value wrapped;
  if (!value) return wrapped;
  wrapped.graph_ = graph;
  wrapped.node_ = value.node->id();
  wrapped.index_ = value.index;
  return wrapped;
}

Variable Access::wrap(const SharedGraph& graph, Slot slot) {
  Variable wrapped;
  wrapped.graph_ = graph;
  wrapped.slot_ = std::move(slot);
  return wrapped;
}

Value Access::eager_handle(Slot slot) {
  Value handle;
  handle.variable_ = std::move(slot);
  return handle;
}

Values Access::outputs(const SharedGraph& graph, const weir::Node& node) {
  Values values;
  values.reserve(node.output_count());
  for (int index = 0; index < node.output_count(); ++index) values.push_back(wrap(graph, node.output(index)));
  return values;
}

weir::Value Access::unwrap(const Value& value) {
  check(value.is_symbolic(), "expected a value of a graph, but got {}",
        value.is_null() ? "none" : "an eager one");
  return value.graph_->node(value.node_).output(value.index_);
}

weir::Node& Access::unwrap(const SharedGraph& graph, const Node& node) {
  check(node.graph_ == graph, "{} belongs to another graph", unwrap(node));
  return unwrap(node);
}

weir::Value Access::unwrap(const SharedGraph& graph, const Value& value) {
  check(value.graph_ == graph, "{} belongs to another graph", *unwrap(value).node);
  return unwrap(value);
}

Attribute::Attribute(int64_t value) : Attribute(Access::wrap(weir::Attribute(value))) {}
Attribute::Attribute(double value) : Attribute(Access::wrap(weir::Attribute(value))) {}
Attribute::Attribute(bool value) : Attribute(Access::wrap(weir::Attribute(value))) {}
Attribute::Attribute(const std::string& value) : Attribute(Access::wrap(weir::Attribute(value))) {}
Attribute::Attribute(DType value) : Attribute(Access::wrap(weir::Attribute(value))) {}
Attribute::Attribute(const Shape& value) : Attribute(Access::wrap(weir::Attribute(value))) {}
Attribute::Attribute(const Tensor& value) : Attribute(Access::wrap(weir::Attribute(value.clone()))) {}
Attribute::Attribute(const FunctionName& value)
    : Attribute(
          Access::wrap(weir::Attribute(weir::FunctionName{value.name, Access::unwrap(value.attributes)}))) {}

Attribute::Attribute(const Graph& value) {
  const std::shared_ptr<MixedFile> file = Access::graph(value)->snapshot();
  *this = Access::wrap(weir::Attribute(Subgraph(file->graph)), file);
}

Attribute::Attribute(const std::vector<Attribute>& values) {
  std::vector<weir::Attribute> elements;
  elements.reserve(values.size());
  for (const Attribute& value : values) elements.push_back(Access::unwrap(value));
  *this = Access::wrap(weir::Attribute(std::move(elements)));
}

Attribute::Kind Attribute::kind() const {
  static_assert(static_cast<int>(Kind::Opaque) == static_cast<int>(weir::Attribute::Kind::Object));
  return impl_ ? static_cast<Kind>(impl_->value.kind()) : Kind::None;
}

bool Attribute::operator==(const Attribute& other) const {
  return impl_ && other.impl_ ? impl_->value == other.impl_->value : kind() == other.kind();
}

std::vector<Attribute> Attribute::elements() const {
  std::vector<Attribute> all;
  if (!*this) return all;
  for (const weir::Attribute& element : impl_->value.as<std::vector<weir::Attribute>>())
    all.push_back(Access::wrap(element, impl_->dialect));
  return all;
}

template <class T>
T Attribute::single() const {
  const weir::Attribute value = Access::unwrap(*this);
  if constexpr (std::is_same_v<T, FunctionName>) {
    const auto function = value.as<weir::FunctionName>();
    return {function.name, Access::wrap(function.attributes)};
  } else if constexpr (std::is_same_v<T, Graph>) {
    const auto body = value.as<Subgraph>();
    return graph_of_body(*body, impl_->dialect);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return value.as<Tensor>().clone();
  } else {
    return value.as<T>();
  }
}

template int64_t Attribute::single() const;
template int Attribute::single() const;
template double Attribute::single() const;
template float Attribute::single() const;
template bool Attribute::single() const;
template std::string Attribute::single() const;
template DType Attribute::single() const;
template Shape Attribute::single() const;
template Tensor Attribute::single() const;
template FunctionName Attribute::single() const;
template Graph Attribute::single() const;

Value Value::literal(Tensor numbers) {
  Value value(std::move(numbers));
  value.is_literal_ = true;
  return value;
}

DType Value::dtype() const {
  return tensor_ || is_null() ? tensor_.dtype() : static_type(*this).seen().dtype;
}

Shape Value::shape() const { return tensor_ ? tensor_.shape() : static_type(*this).seen().shape; }

std::vector<Type> Value::handle_data() const {
  const StaticType type = static_type(*this);
  const ValueType held = type.variable ? held_type(*type.variable) : type.value;
  std::vector<Type> data;
  if (type.variable) data.push_back({held.dtype, held.shape});
  if (held.list) data.push_back({held.list->dtype, held.list->element_shape});
  return data;
}

const Tensor& Value::tensor() const {
  if (is_symbolic())
    fail(ErrorCode::FailedPrecondition, "'{}' is symbolic: it has no elements until its graph runs", name());
  check(static_cast<bool>(tensor_), "expected a tensor, but got {}", variable_ ? "a handle" : "none");
  return tensor_;
}

double Value::item() const {
  check(tensor().size() == 1, "expected one element, but got {}", tensor_);
  return tensor_.to_doubles()[0];
}

Node Value::node() const { return Access::wrap(graph_, *Access::unwrap(*this).node); }

int Value::index() const { return Access::unwrap(*this).index; }

std::string Value::name() const {
  const weir::Node& producer = *Access::unwrap(*this).node;
  const std::vector<std::string>& names = producer.output_names(index_);
  return names.empty() ? format("{}:{}", producer.name, index_) : names[0];
}

std::vector<std::pair<Node, int>> Value::uses() const {
  std::vector<std::pair<Node, int>> all;
  for (const Use& use : Access::unwrap(*this).uses())
    all.emplace_back(Access::wrap(graph_, *use.node), use.index);
  return all;
}

Value Value::operator[](const Index& index) const { return at({index}); }

Value Value::at(const std::vector<Index>& indices) const {
  Values inputs{*this};
  std::string pattern;
  std::vector<int64_t> steps;
  for (const Index& index : indices) {
    steps.push_back(1);
    if (const auto* slice = std::get_if<Slice>(&index)) {
      pattern +=
          slice->begin.is_null() ? (slice->end.is_null() ? ':' : '<') : (slice->end.is_null() ? '>' : '-');
      steps.back() = slice->step;
      for (const Value* bound : {&slice->begin, &slice->end}) {
        if (!bound->is_null()) inputs.push_back(*bound);
      }
    } else if (const auto* position = std::get_if<Value>(&index)) {
      if (position->shape().rank() > 0 || position->dtype() == DType::Bool)
        return gather_at(*this, indices, &index - indices.data());
      pattern += 'i';
      inputs.push_back(*position);
    } else {
      pattern += std::get<IndexMark>(index) == kEllipsis ? '.' : '+';
    }
  }
  return apply("subscript", inputs, {{"pattern", pattern}, {"steps", steps}});
}

Variable::Variable(const Value& initial, const VariableOptions& options)
    : Variable(initialized_variable(initial, options)) {}

Variable::Variable(DType dtype, const Shape& shape, const VariableOptions& options)
    : Variable(make_variable(dtype, shape, options, {})) {}

const std::string& Variable::id() const { return slot_->declaration->id; }
const std::string& Variable::name() const { return slot_->name; }
DType Variable::dtype() const { return slot_->declaration->dtype; }
const Shape& Variable::shape() const { return slot_->declaration->shape; }
bool Variable::trainable() const { return slot_->is_trainable; }
Aggregation Variable::aggregation() const { return slot_->aggregation; }
const std::string& Variable::device() const { return slot_->device; }
const std::string& Variable::caching_device() const { return slot_->caching_device; }

Tensor Variable::value() const {
  if (graph_) graph_->run_initializers();
  const Tensor held = slot_->value();
  return held ? held.clone() : held;
}

void Variable::set_value(const Tensor& value) const {
  if (graph_) graph_->run_initializers();
  check(value && (value.dtype() == dtype() || dtype() == DType::Unknown) &&
            shape().is_compatible_with(value.shape()),
        "variable '{}' is {}{}, so it cannot take {}", id(), dtype(), shape(), value);
  slot_->set_value(value.clone());
}

Value Variable::handle() const {
  if (!graph_) return Access::eager_handle(slot_);
  return Access::wrap(graph_, graph_->handle_node(slot_).output());
}

Value Variable::read() const {
  const Value variable = handle();
  const SharedGraph graph = graph_for({&variable, 1});
  if (!graph) return apply("read_variable", {variable});
  // An earlier read serves until something is written.
  const auto accesses = graph->recording.accesses.find(slot_->declaration.get());
  if (accesses != graph->recording.accesses.end() && graph->recording.control_inputs.empty()) {
    for (const int id : accesses->second.reads_since) {
      const weir::Node* earlier = graph->graph().node(id);
      if (earlier != nullptr && earlier->op == "read_variable") return Access::wrap(graph, earlier->output());
    }
  }
  const Scope on_its_device = Access::wrap(graph).device(device());
  return apply("read_variable", {variable});
}

Value Variable::is_initialized() const { return apply("is_initialized", {handle()}); }
Value Variable::assign(const Value& value) const {
  return apply("assign", {handle(), settle_literal(value, dtype())});
}
Value Variable::assign_add(const Value& value) const {
  return apply("assign_add", {handle(), settle_literal(value, dtype())});
}
Value Variable::assign_sub(const Value& value) const {
  return apply("assign_sub", {handle(), settle_literal(value, dtype())});
}

Graph Node::graph() const { return Access::wrap(graph_); }

std::string Node::name() const {
  const weir::Node& node = Access::unwrap(*this);
  return node.name.empty() && node.output_count() > 0 ? output().name() : node.name;
}

void Node::rename(const std::string& name) const { graph_->rename(Access::unwrap(*this), name); }
std::string Node::op() const { return Access::unwrap(*this).op; }
int Node::version() const { return Access::unwrap(*this).version; }
std::string Node::device() const { return Access::unwrap(*this).device; }
void Node::set_device(const std::string& device) const { Access::unwrap(*this).device = device; }

Values Node::inputs() const {
  Values values;
  for (const weir::Value input : Access::unwrap(*this).inputs())
    values.push_back(Access::wrap(graph_, input));
  return values;
}

Values Node::outputs() const { return Access::outputs(graph_, Access::unwrap(*this)); }

Value Node::output(int index) const { return Access::wrap(graph_, Access::unwrap(*this).output(index)); }

std::vector<Node> Node::control_inputs() const {
  std::vector<Node> nodes;
  for (const int id : graph_->control_inputs(Access::unwrap(*this)))
    nodes.push_back(Access::wrap(graph_, graph_->node(id)));
  return nodes;
}

Attributes Node::attrs() const {
  const weir::Node& node = Access::unwrap(*this);
  const std::shared_ptr<const MixedFile> dialect(graph_, &graph_->dialect());
  Attributes all;
  for (const auto& [name, value] : node.attributes) all.emplace(name, Access::wrap(value, dialect));
  if (const Op* op = dialect->find_op(node)) all.merge(Access::wrap(op->signature.defaults));
  return all;
}

Attribute Node::attr(std::string_view name) const {
  Attributes all = attrs();
  const weir::Node& node = Access::unwrap(*this);
  if (const Op* op = graph_->dialect().find_op(node)) {
    for (const auto& listed : op->signature.attributes) all.try_emplace(listed.first);
  }
  if (const auto found = all.find(name); found != all.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : all) names.push_back(entry.first);
  fail(ErrorCode::NotFound, "{} has no attribute '{}'; its attributes are {}", node, name,
       names.empty() ? "none" : to_text(names));
}

void Node::set_attrs(const Attributes& attributes) const {
  graph_->set_attributes(Access::unwrap(*this), Access::unwrap(attributes));
}

Variable Node::variable() const {
  const weir::Node& node = Access::unwrap(*this);
  if (!node.variable) fail(ErrorCode::FailedPrecondition, "{} is bound to no variable", node);
  return Access::wrap(outermost(graph_), graph_->slot_of(node.variable));
}

void Node::set_variable(const Variable& variable) const {
  graph_->set_variable(Access::unwrap(*this), Access::slot(variable));
}

void Node::set_variable_id(const std::string& id) const {
  weir::Node& node = Access::unwrap(*this);
  if (!node.variable && !graph_->find_slot(id)) return graph_->bind_by_id(node, id);
  Slot slot = graph_->find_slot(id);
  if (!slot) {
    VariableInfo info = *graph_->slot_of(node.variable);
    info.declaration = std::make_shared<weir::Variable>(*node.variable);
    info.declaration->id = info.name = id;
    slot = std::make_shared<VariableSlot>(info, variable().value());
  }
  graph_->set_variable(node, slot);
}

}  // namespace weir::graphs
