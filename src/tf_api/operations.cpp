// Building a graph node by node, looking at its nodes and editing them.

#include <algorithm>

#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "tf_api/graph.h"
#include "tf_api/tensor.h"

using namespace weir;
using namespace weir::tf_api;

struct TF_OperationDescription {
  std::shared_ptr<ClientGraph> graph;
  std::string op;
  std::string name;
  std::string device;
  std::vector<TF_Output> inputs;
  std::vector<TF_Operation*> control_inputs;
  Settings settings;
};

namespace {

Shape static_shape(ClientGraph& graph, TF_Output output) {
  return graph.type(graph.value(output)).seen().shape;
}

Value input_of(const Node& node, int index) {
  if (index < 0 || index >= node.input_count())
    fail(ErrorCode::OutOfRange, "{} has no input {}", node, index);
  return node.input(index);
}

Shape read_shape_proto(const void* message, size_t length) {
  return tensorflow::read_shape(view_of(message, length));
}

}  // namespace

TF_Graph* TF_NewGraph() {
  return guarded(nullptr, [] { return new TF_Graph{std::make_shared<ClientGraph>()}; });
}
void TF_DeleteGraph(TF_Graph* graph) { delete graph; }

TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* op, const char* name) {
  return guarded(nullptr, [&] { return new TF_OperationDescription{graph->state, op, name}; });
}
TF_OperationDescription* TF_NewOperationLocked(TF_Graph* graph, const char* op, const char* name) {
  return TF_NewOperation(graph, op, name);
}

void TF_SetDevice(TF_OperationDescription* description, const char* device) {
  guarded(nullptr, [&] { description->device = device; });
}
void TF_AddInput(TF_OperationDescription* description, TF_Output input) {
  TF_AddInputList(description, &input, 1);
}
void TF_AddInputList(TF_OperationDescription* description, const TF_Output* inputs, int count) {
  guarded(nullptr, [&] { std::ranges::copy(items(inputs, count), std::back_inserter(description->inputs)); });
}
void TF_AddControlInput(TF_OperationDescription* description, TF_Operation* input) {
  guarded(nullptr, [&] { description->control_inputs.push_back(input); });
}
void TF_ColocateWith(TF_OperationDescription* description, TF_Operation* operation) {
  description->settings.set("_class", [&] {
    auto places = description->settings.values.get_or("_class", std::vector<std::string>());
    places.push_back("loc:@" + operation->node->name);
    return Attribute(places);
  });
}

void TF_SetAttrString(TF_OperationDescription* description, const char* name, const void* value,
                      size_t length) {
  description->settings.set(name, [&] { return Attribute(std::string(view_of(value, length))); });
}
void TF_SetAttrStringList(TF_OperationDescription* description, const char* name, const void* const* values,
                          const size_t* lengths, int count) {
  description->settings.set_strings(name, values, lengths, count);
}
void TF_SetAttrInt(TF_OperationDescription* description, const char* name, int64_t value) {
  description->settings.set(name, [&] { return Attribute(value); });
}
void TF_SetAttrIntList(TF_OperationDescription* description, const char* name, const int64_t* values,
                       int count) {
  description->settings.set_ints(name, values, count);
}
void TF_SetAttrFloat(TF_OperationDescription* description, const char* name, float value) {
  description->settings.set(name, [&] { return Attribute(double{value}); });
}
void TF_SetAttrFloatList(TF_OperationDescription* description, const char* name, const float* values,
                         int count) {
  description->settings.set_floats(name, values, count);
}
void TF_SetAttrBool(TF_OperationDescription* description, const char* name, unsigned char value) {
  description->settings.set(name, [&] { return Attribute(value != 0); });
}
void TF_SetAttrBoolList(TF_OperationDescription* description, const char* name, const unsigned char* values,
                        int count) {
  description->settings.set_bools(name, values, count);
}
void TF_SetAttrType(TF_OperationDescription* description, const char* name, TF_DataType value) {
  description->settings.set_type(name, value);
}
void TF_SetAttrTypeList(TF_OperationDescription* description, const char* name, const TF_DataType* values,
                        int count) {
  description->settings.set_types(name, values, count);
}
void TF_SetAttrFuncName(TF_OperationDescription* description, const char* name, const char* value,
                        size_t length) {
  description->settings.set(name, [&] { return Attribute(FunctionName{std::string(value, length)}); });
}
void TF_SetAttrShape(TF_OperationDescription* description, const char* name, const int64_t* dims, int rank) {
  description->settings.set(name, [&] { return Attribute(shape_of(dims, rank)); });
}
void TF_SetAttrShapeList(TF_OperationDescription* description, const char* name, const int64_t* const* dims,
                         const int* ranks, int count) {
  description->settings.set_shapes(name, dims, ranks, count);
}
void TF_SetAttrTensorShapeProto(TF_OperationDescription* description, const char* name, const void* message,
                                size_t length, TF_Status* status) {
  guarded(status, [&] { description->settings.values.set(name, read_shape_proto(message, length)); });
}
void TF_SetAttrTensorShapeProtoList(TF_OperationDescription* description, const char* name,
                                    const void* const* messages, const size_t* lengths, int count,
                                    TF_Status* status) {
  guarded(status, [&] {
    std::vector<Attribute> shapes;
    for (const void* message : items(messages, count))
      shapes.emplace_back(read_shape_proto(message, *lengths++));
    description->settings.values.set(name, shapes);
  });
}
void TF_SetAttrTensor(TF_OperationDescription* description, const char* name, TF_Tensor* value,
                      TF_Status* status) {
  guarded(status, [&] { description->settings.values.set(name, value_of(*value).owned()); });
}
void TF_SetAttrTensorList(TF_OperationDescription* description, const char* name, TF_Tensor* const* values,
                          int count, TF_Status* status) {
  guarded(status, [&] {
    std::vector<Attribute> tensors;
    for (const TF_Tensor* value : items(values, count)) tensors.emplace_back(value_of(*value).owned());
    description->settings.values.set(name, tensors);
  });
}
void TF_SetAttrValueProto(TF_OperationDescription* description, const char* name, const void* message,
                          size_t length, TF_Status* status) {
  guarded(status, [&] { description->settings.set_encoded(name, view_of(message, length)); });
}

TF_Operation* TF_FinishOperation(TF_OperationDescription* description, TF_Status* status) {
  const std::unique_ptr<TF_OperationDescription> owned(description);
  return locked(*owned->graph, status, [&](ClientGraph& graph) {
    for (const TF_Operation* before : owned->control_inputs) graph.node(before);
    TF_Operation* operation =
        graph.add(owned->op, owned->name, owned->settings,
                  graph.values(owned->inputs.data(), static_cast<int>(owned->inputs.size())));
    operation->node->device = owned->device;
    for (const TF_Operation* before : owned->control_inputs)
      graph.add_control_input(*operation->node, *before->node);
    return operation;
  });
}
TF_Operation* TF_FinishOperationLocked(TF_OperationDescription* description, TF_Status* status) {
  return TF_FinishOperation(description, status);
}

TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name) {
  return locked(*graph->state, nullptr, [&](ClientGraph& state) { return state.find(name); });
}
TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position) {
  return locked(*graph->state, nullptr, [&](ClientGraph& state) -> TF_Operation* {
    // TensorFlow.NET passes a cursor of 32 bits, so only those are touched.
    uint32_t next = 0;
    memcpy(&next, position, sizeof next);
    if (next >= static_cast<uint32_t>(state.graph()->id_limit())) return nullptr;
    TF_Operation* operation = state.operation(state.graph()->node(static_cast<int>(next++)));
    memcpy(position, &next, sizeof next);
    return operation;
  });
}

const char* TF_OperationName(TF_Operation* operation) { return operation->node->name.c_str(); }
const char* TF_OperationOpType(TF_Operation* operation) { return operation->op.c_str(); }
const char* TF_OperationDevice(TF_Operation* operation) { return operation->node->device.c_str(); }
int TF_OperationNumOutputs(TF_Operation* operation) { return operation->node->output_count(); }
int TF_OperationNumInputs(TF_Operation* operation) { return operation->node->input_count(); }

TF_DataType TF_OperationOutputType(TF_Output output) {
  return locked(*output.oper->graph, nullptr, [&](ClientGraph& graph) {
    const Value value = graph.value(output);
    const Op* op = find_op(value.node->op);
    const OpArgument* argument =
        op != nullptr ? op->signature.locate(op->signature.outputs, *value.node, value.index).first : nullptr;
    const bool is_reference = argument != nullptr && argument->is_reference;
    return static_cast<TF_DataType>(data_type_of(graph.dtype(value)) +
                                    (is_reference ? tensorflow::kReferenceTypeOffset : 0));
  });
}
TF_DataType TF_OperationInputType(TF_Input input) {
  return locked(*input.oper->graph, nullptr, [&](ClientGraph& graph) {
    return data_type_of(graph.dtype(input_of(*input.oper->node, input.index)));
  });
}
int TF_OperationOutputListLength(TF_Operation* operation, const char* name, TF_Status* status) {
  return locked(*operation->graph, status,
                [&](ClientGraph&) { return argument_length(*operation->node, name, false); });
}
int TF_OperationInputListLength(TF_Operation* operation, const char* name, TF_Status* status) {
  return locked(*operation->graph, status,
                [&](ClientGraph&) { return argument_length(*operation->node, name, true); });
}
TF_Output TF_OperationInput(TF_Input input) {
  return locked(*input.oper->graph, nullptr,
                [&](ClientGraph& graph) { return graph.output(input_of(*input.oper->node, input.index)); });
}
void TF_OperationAllInputs(TF_Operation* operation, TF_Output* inputs, int capacity) {
  for (int index = 0; index < std::min(capacity, TF_OperationNumInputs(operation)); ++index)
    inputs[index] = TF_OperationInput({operation, index});
}
int TF_OperationOutputNumConsumers(TF_Output output) {
  return TF_OperationOutputConsumers(output, nullptr, 0);
}
int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int capacity) {
  return locked(*output.oper->graph, nullptr, [&](ClientGraph& graph) {
    int count = 0;
    for (const Use& use : graph.value(output).uses()) {
      if (count < capacity) consumers[count] = {graph.operation(use.node), use.index};
      ++count;
    }
    return count;
  });
}
int TF_OperationNumControlInputs(TF_Operation* operation) {
  return TF_OperationGetControlInputs(operation, nullptr, 0);
}
int TF_OperationGetControlInputs(TF_Operation* operation, TF_Operation** inputs, int capacity) {
  return locked(*operation->graph, nullptr, [&](ClientGraph& graph) {
    const std::vector<Node*>& all = operation->node->control_inputs();
    for (int i = 0; i < std::min<int64_t>(capacity, std::ssize(all)); ++i)
      inputs[i] = graph.operation(all[i]);
    return static_cast<int>(all.size());
  });
}
int TF_OperationNumControlOutputs(TF_Operation* operation) {
  return TF_OperationGetControlOutputs(operation, nullptr, 0);
}
int TF_OperationGetControlOutputs(TF_Operation* operation, TF_Operation** outputs, int capacity) {
  return locked(*operation->graph, nullptr, [&](ClientGraph&) {
    const std::vector<TF_Operation*>& all = operation->control_outputs;
    std::copy_n(all.begin(), std::min<int64_t>(capacity, std::ssize(all)), outputs);
    return static_cast<int>(all.size());
  });
}
void TF_OperationToNodeDef(TF_Operation* operation, TF_Buffer* node_def, TF_Status* status) {
  locked(*operation->graph, status,
         [&](ClientGraph&) { fill_buffer(node_def, tensorflow::encode_node(*operation->node)); });
}

int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status) {
  const Shape shape =
      locked(*graph->state, status, [&](ClientGraph& state) { return static_shape(state, output); });
  return shape.has_rank() ? shape.rank() : -1;
}
void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int rank, TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    const Shape shape = static_shape(state, output);
    check(rank == (shape.has_rank() ? shape.rank() : -1), "the shape is {}, which is not of rank {}", shape,
          rank);
    std::ranges::copy(shape.dims(), dims);
  });
}
void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims, int rank,
                            TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    const Shape given = shape_of(dims, rank);
    Shape& shape = state.type(state.value(output)).value.shape;
    if (TF_OperationOutputType(output) > tensorflow::kReferenceTypeOffset) return;
    check(shape.is_compatible_with(given), "the shape is {}, so it cannot be {}", shape, given);
    shape = shape.refined_by(given);
  });
}

void TF_UpdateEdge(TF_Graph* graph, TF_Output source, TF_Input target, TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    Node& node = state.node(target.oper);
    const Shape old_shape = state.type(input_of(node, target.index)).seen().shape;
    const Shape new_shape = static_shape(state, source);
    check(new_shape.is_compatible_with(old_shape), "input {} of {} has the shape {}, so it cannot take {}",
          target.index, node, old_shape, new_shape);
    Graph::set_input(node, target.index, state.value(source));
    ++state.edits;
  });
}

void TF_SetAttr(TF_Graph* graph, TF_Operation* operation, const char* name, TF_Buffer* value,
                TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    Node& node = state.node(operation);
    Settings settings;
    settings.set_encoded(name, view_of(value->data, value->length));
    node.attributes.set(name, settings.values.at(name));
    node.unknown_fields += settings.spellings;
    ++state.edits;
  });
}
void TFC_SetAttr(TF_Graph* graph, TF_Operation* operation, const char* name, TF_Buffer* value,
                 TF_Status* status) {
  TF_SetAttr(graph, operation, name, value, status);
}

TF_Buffer* TF_GetHandleShapeAndType(TF_Graph* graph, TF_Output output) {
  return locked(*graph->state, nullptr, [&](ClientGraph& state) -> TF_Buffer* {
    const StaticType& type = state.type(state.value(output));
    std::string data = output.oper->handle_data[output.index];
    if (data.empty() && type.value.dtype == DType::Handle && type.variable) {
      const Variable& variable = *type.variable->declaration;
      const std::string entry = wire::Writer()
                                    .bytes(1, tensorflow::encode_shape(variable.shape))
                                    .integer(2, data_type_of(variable.dtype))
                                    .take();
      data = wire::Writer().integer(1, 1).bytes(2, entry).take();
    }
    return data.empty() ? nullptr : TF_NewBufferFromString(data.data(), data.size());
  });
}
void TF_SetHandleShapeAndType(TF_Graph* graph, TF_Output output, const void* message, size_t length,
                              TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    StaticType& type = state.type(state.value(output));
    const std::string_view entry = wire::find_bytes(view_of(message, length), 2);
    output.oper->handle_data[output.index] = view_of(message, length);
    if (entry.empty() || type.value.dtype != DType::Handle || type.variable) return;
    const Variable held{output.oper->node->name, tensorflow::dtype_from_number(wire::find_integer(entry, 2)),
                        tensorflow::read_shape(wire::find_bytes(entry, 1))};
    type.variable = std::make_shared<VariableSlot>(VariableInfo{std::make_shared<Variable>(held)}, Tensor());
  });
}
TF_Buffer* TFC_GetHandleShapeAndType(TF_Graph* graph, TF_Output output) {
  return TF_GetHandleShapeAndType(graph, output);
}
void TFC_SetHandleShapeAndType(TF_Graph* graph, TF_Output output, const void* message, size_t length,
                               TF_Status* status) {
  TF_SetHandleShapeAndType(graph, output, message, length, status);
}
