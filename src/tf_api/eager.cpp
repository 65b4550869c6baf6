// The eager API. An op is a cached program of one node.

#include <algorithm>

#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/variables.h"
#include "tf_api/library.h"
#include "tf_api/program.h"
#include "tf_api/session.h"

using namespace weir;
using namespace weir::tf_api;

namespace {

constexpr size_t kMaxOpsOfOneName = 64;

struct EagerOp {
  Attributes attributes;
  std::vector<TF_DataType> dtypes;
  /// For each input, the variable that it names, or null.
  std::vector<Slot> variables;
  int output_count = 0;
  std::unique_ptr<Program> program;

  bool suits(const Attributes& given, const std::vector<TF_Tensor>& inputs) const {
    return std::ranges::equal(dtypes, inputs, {}, {}, &TF_Tensor::dtype) &&
           std::ranges::equal(variables, inputs, {}, {}, &TF_Tensor::variable) && attributes == given;
  }
};

struct Context {
  explicit Context(std::string_view config) : store(config) {}

  Store store;
  std::mutex mutex;
  Library library;
  std::unordered_map<std::string, std::vector<std::shared_ptr<const EagerOp>>> ops;
};

}  // namespace

struct TFE_ContextOptions {
  TF_SessionOptions session;
};

/// Ops share the context, so it may be deleted before them.
struct TFE_Context {
  std::shared_ptr<Context> state;
};

struct TFE_TensorHandle {
  TF_Tensor tensor;
};

struct TFE_Op {
  TFE_Context* handle;
  std::shared_ptr<Context> context;
  std::string name;
  std::string device;
  std::vector<TF_Tensor> inputs;
  Settings settings;
};

namespace {

/// The caller holds the context's lock.
Node node_of(const TFE_Op& op) {
  std::vector<DType> dtypes;
  dtypes.reserve(op.inputs.size());
  for (const TF_Tensor& input : op.inputs) dtypes.push_back(dtype_of(input.dtype));
  // A random op's counter goes by its node's name, and ops with equal seeds draw from one stream.
  const Attributes& given = op.settings.values;
  const std::string name = given.has("seed") ? format("{}/{}/{}", op.name, given.get<int64_t>("seed"),
                                                      given.get_or<int64_t>("seed2", 0))
                                             : op.name;
  return op.context->library.make_node(op.name, name, op.settings, dtypes);
}

/// Null unless all that the op does is to name a variable or a table.
Slot declared_resource(const TFE_Op& op) {
  if (!op.inputs.empty() || (op.name != "VarHandleOp" && op.name.find("HashTable") == std::string::npos))
    return nullptr;
  const std::scoped_lock lock(op.context->mutex);
  Node node = node_of(op);
  const bool is_shared = !node.attributes.get_or<std::string>("shared_name", "").empty() && node.variable;
  if (is_shared) return op.context->store.slot(node.variable);
  node.attributes.erase("shared_name");
  const std::shared_ptr<Variable> variable = tensorflow::declared_variable(node, "");
  return variable ? std::make_shared<VariableSlot>(VariableInfo{variable}, variable->initial) : nullptr;
}

std::shared_ptr<const EagerOp> prepare(const TFE_Op& op) {
  Context& context = *op.context;
  const std::scoped_lock lock(context.mutex);
  std::vector<std::shared_ptr<const EagerOp>>& known = context.ops[op.name];
  for (const auto& candidate : known) {
    if (op.settings.failure.code == TF_OK && candidate->suits(op.settings.values, op.inputs))
      return candidate;
  }
  const auto made = std::make_shared<EagerOp>(EagerOp{op.settings.values});
  const auto graph = std::make_shared<Graph>();
  std::vector<Value> operands;
  for (const TF_Tensor& input : op.inputs) {
    made->dtypes.push_back(input.dtype);
    made->variables.push_back(input.variable);
    Node& source =
        graph->add_node(input.variable ? "VarHandleOp" : std::string(tensorflow::kArgumentOp), {}, 1);
    if (input.variable) {
      source.variable = input.variable->declaration;
    } else {
      graph->mark_input(source.output());
    }
    operands.push_back(source.output());
  }
  Node& node = graph->add_clone(node_of(op), operands);
  const OpSignature& signature = find_op(node.op)->signature;
  for (int index = 0; index < node.input_count(); ++index) {
    const Attribute* stated =
        node.attributes.find(signature.locate(signature.inputs, node, index).first->type);
    if (stated == nullptr || stated->kind() != Attribute::Kind::Type) continue;
    const DType dtype = dtype_of(made->dtypes[index]);
    check(dtype == stated->as<DType>(), "input {} of {} is {}, but must be {}", index, op.name, dtype,
          stated->as<DType>());
  }
  made->output_count = node.output_count();
  for (int index = 0; index < node.output_count(); ++index) graph->mark_output(node.output(index));
  graph->mark_effect(node);
  made->program = std::make_unique<Program>(context.library.new_source(), Region::whole(graph), context.store,
                                            false, made->variables);
  if (known.size() == kMaxOpsOfOneName) known.erase(known.begin());
  return known.emplace_back(made);
}

void check_device(const char* device) {
  const std::string_view name = device != nullptr ? device : "";
  check(name.empty() || name.find("CPU") != std::string_view::npos ||
            name.find("cpu") != std::string_view::npos,
        "there is no device '{}'; the only one is {}", name, kDeviceName);
}

/// Whether an input that the op has already gives this type attribute. TensorFlow then ignores a later
/// setting.
bool is_implied(const TFE_Op& op, std::string_view attribute) {
  const Op* found = find_op(op.name);
  if (found == nullptr) return false;
  const std::vector<OpArgument>& arguments = found->signature.inputs;
  for (size_t i = 0; i < std::min(arguments.size(), op.inputs.size()); ++i) {
    if (arguments[i].type == attribute) return true;
    if (!arguments[i].count_attribute.empty()) break;
  }
  return false;
}

int length_of(const TFE_Op* op, const char* name, bool is_input) {
  const std::scoped_lock lock(op->context->mutex);
  return argument_length(node_of(*op), name, is_input);
}

}  // namespace

TFE_ContextOptions* TFE_NewContextOptions() { return new (std::nothrow) TFE_ContextOptions; }
void TFE_DeleteContextOptions(TFE_ContextOptions* options) { delete options; }
void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* message, size_t length,
                                 TF_Status* status) {
  TF_SetConfig(&options->session, message, length, status);
}
// Ops finish before they return, on the only device, which satisfies any choice of these.
void TFE_ContextOptionsSetAsync(TFE_ContextOptions* /*options*/, unsigned char /*is_on*/) {}
void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions* /*options*/,
                                                TFE_ContextDevicePlacementPolicy /*policy*/) {}
// Nothing is kept for the length of a step.
void TFE_ContextStartStep(TFE_Context* /*context*/) {}
void TFE_ContextEndStep(TFE_Context* /*context*/) {}

TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status) {
  return guarded(status, [&] { return new TFE_Context{std::make_shared<Context>(options->session.config)}; });
}
void TFE_DeleteContext(TFE_Context* context) { delete context; }
TF_DeviceList* TFE_ContextListDevices(TFE_Context* /*context*/, TF_Status* status) {
  return TF_SessionListDevices(nullptr, status);
}
void TFE_ContextClearCaches(TFE_Context* context) {
  const std::scoped_lock lock(context->state->mutex);
  context->state->ops.clear();
}

void TFE_ContextAddFunctionDef(TFE_Context* context, const char* message, size_t length, TF_Status* status) {
  guarded(status, [&] {
    const std::scoped_lock lock(context->state->mutex);
    context->state->library.add(SharedBytes::from(std::string(message, length)));
  });
}
void TFE_ContextAddFunction(TFE_Context* context, TF_Function* function, TF_Status* status) {
  TFE_ContextAddFunctionDef(context, function->message.data(), function->message.size(), status);
}
void TFE_ContextRemoveFunction(TFE_Context* context, const char* name, TF_Status* status) {
  guarded(status, [&] {
    const std::scoped_lock lock(context->state->mutex);
    context->state->library.remove(name);
    context->state->ops.clear();
  });
}
unsigned int TFE_ContextHasFunction(TFE_Context* context, const char* name) {
  const std::scoped_lock lock(context->state->mutex);
  return context->state->library.functions().contains(name) ? 1 : 0;
}

TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status) {
  return guarded(status, [&] {
    // The client frees the elements of strings that it lent, perhaps before the handle goes.
    const bool is_lent = tensor->dtype == TF_STRING && tensor->is_adopted;
    return new TFE_TensorHandle{is_lent ? tensor_of(value_of(*tensor)) : *tensor};
  });
}
void TFE_DeleteTensorHandle(TFE_TensorHandle* handle) { delete handle; }
TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle) { return handle->tensor.dtype; }
int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status) {
  return guarded(status, [&] { return TF_NumDims(&handle->tensor); });
}
int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status) {
  return guarded(status, [&] { return TF_TensorElementCount(&handle->tensor); });
}
int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status) {
  return guarded(status, [&] {
    check(axis >= 0 && axis < TF_NumDims(&handle->tensor), "the tensor has no axis {}", axis);
    return TF_Dim(&handle->tensor, axis);
  });
}
const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* /*handle*/, TF_Status* status) {
  return guarded(status, [] { return kDeviceName; });
}
const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return TFE_TensorHandleDeviceName(handle, status);
}
TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status) {
  return guarded(status, [&] { return new TFE_TensorHandle(*handle); });
}
TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* handle, TFE_Context* /*context*/,
                                               const char* device, TF_Status* status) {
  return guarded(status, [&] {
    check_device(device);
    return new TFE_TensorHandle(*handle);
  });
}
TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status) {
  return guarded(status, [&] { return new TF_Tensor(handle->tensor); });
}

TFE_Op* TFE_NewOp(TFE_Context* context, const char* name, TF_Status* status) {
  auto* op = guarded(status, [&] { return new TFE_Op{context, context->state}; });
  if (op != nullptr) TFE_OpReset(op, name, nullptr, status);
  if (op == nullptr || !op->name.empty()) return op;
  delete op;
  return nullptr;
}
void TFE_OpReset(TFE_Op* op, const char* name, const char* device, TF_Status* status) {
  guarded(status, [&] {
    if (op->name != name && find_op(name) == nullptr && TFE_ContextHasFunction(op->handle, name) == 0)
      fail(ErrorCode::NotFound, "there is no op or function '{}'", name);
    check_device(device);
    op->name = name;
    op->device = device != nullptr ? device : "";
    op->inputs.clear();
    op->settings = {};
  });
}
void TFE_DeleteOp(TFE_Op* op) { delete op; }
const char* TFE_OpGetName(const TFE_Op* op, TF_Status* status) {
  return guarded(status, [&] { return op->name.c_str(); });
}
TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status) {
  return guarded(status, [&] { return op->handle; });
}
void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status) {
  guarded(status, [&] {
    check_device(device);
    op->device = device != nullptr ? device : "";
  });
}
const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status) {
  return guarded(status, [&] { return op->device.c_str(); });
}
void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status) {
  TFE_OpAddInputList(op, &input, 1, status);
}
void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count, TF_Status* status) {
  guarded(status, [&] {
    for (const TFE_TensorHandle* input : items(inputs, count)) {
      check(input != nullptr, "an input of {} is null", op->name);
      op->inputs.push_back(input->tensor);
    }
  });
}
int TFE_OpGetInputLength(TFE_Op* op, const char* name, TF_Status* status) {
  return guarded(status, [&] { return length_of(op, name, true); });
}
int TFE_OpGetOutputLength(TFE_Op* op, const char* name, TF_Status* status) {
  return guarded(status, [&] { return length_of(op, name, false); });
}
TF_AttrType TFE_OpGetAttrType(TFE_Op* op, const char* name, unsigned char* is_list, TF_Status* status) {
  return TFE_OpNameGetAttrType(op->handle, op->name.c_str(), name, is_list, status);
}
TF_AttrType TFE_OpNameGetAttrType(TFE_Context* /*context*/, const char* op, const char* name,
                                  unsigned char* is_list, TF_Status* status) {
  return guarded(status, [&] {
    // A function takes the attributes of a call.
    const Op* found = find_op(op) != nullptr ? find_op(op) : find_op("StatefulPartitionedCall");
    const std::string_view kind = attribute_kind(found->signature, name);
    check(!kind.empty(), "{} has no attribute '{}'", op, name);
    *is_list = kind.starts_with("list") ? 1 : 0;
    return attribute_type(kind);
  });
}

void TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* value, size_t length) {
  op->settings.set(name, [&] { return Attribute(std::string(view_of(value, length))); });
}
void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value) {
  op->settings.set(name, [&] { return Attribute(value); });
}
void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value) {
  op->settings.set(name, [&] { return Attribute(double{value}); });
}
void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value) {
  op->settings.set(name, [&] { return Attribute(value != 0); });
}
void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value) {
  if (!is_implied(*op, name)) op->settings.set_type(name, value);
}
void TFE_OpSetAttrShape(TFE_Op* op, const char* name, const int64_t* dims, int rank, TF_Status* status) {
  guarded(status, [&] { op->settings.values.set(name, shape_of(dims, rank)); });
}
void TFE_OpSetAttrFunctionName(TFE_Op* op, const char* name, const char* value, size_t length) {
  // TensorFlow.NET passes a length of 32 bits.
  op->settings.set(
      name, [&] { return Attribute(FunctionName{std::string(value, static_cast<uint32_t>(length))}); });
}
void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* value, TF_Status* status) {
  guarded(status, [&] { op->settings.values.set(name, value_of(*value).owned()); });
}
void TFE_OpSetAttrStringList(TFE_Op* op, const char* name, const void* const* values, const size_t* lengths,
                             int count) {
  op->settings.set_strings(name, values, lengths, count);
}
void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, const int64_t* values, int count) {
  op->settings.set_ints(name, values, count);
}
void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, const float* values, int count) {
  op->settings.set_floats(name, values, count);
}
void TFE_OpSetAttrBoolList(TFE_Op* op, const char* name, const unsigned char* values, int count) {
  op->settings.set_bools(name, values, count);
}
void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name, const TF_DataType* values, int count) {
  op->settings.set_types(name, values, count);
}
void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name, const int64_t** dims, const int* ranks, int count,
                            TF_Status* status) {
  guarded(status, [&] { op->settings.set_shapes(name, dims, ranks, count); });
}
void TFE_OpSetAttrFunctionList(TFE_Op* op, const char* name, const TFE_Op** values, int count) {
  op->settings.set(name, [&] {
    std::vector<Attribute> functions;
    for (const TFE_Op* value : items(values, count))
      functions.emplace_back(FunctionName{value->name, value->settings.values});
    return Attribute(functions);
  });
}
void TFE_OpSetAttrValueProto(const TFE_Op* op, const char* name, const void* message, size_t length,
                             TF_Status* status) {
  guarded(status, [&] { const_cast<TFE_Op*>(op)->settings.set_encoded(name, view_of(message, length)); });
}

void TFE_Execute(TFE_Op* op, TFE_TensorHandle** results, int* count, TF_Status* status) {
  guarded(status, [&] {
    const auto expect_room = [&](int needed) {
      check(*count >= needed, "{} has {} outputs, but there is room for {}", op->name, needed, *count);
      *count = needed;
    };
    if (Slot resource = declared_resource(*op)) {
      expect_room(1);
      results[0] = new TFE_TensorHandle{resource_of(std::move(resource))};
      return;
    }
    const std::shared_ptr<const EagerOp> prepared = prepare(*op);
    expect_room(prepared->output_count);
    Tensors inputs;
    inputs.reserve(op->inputs.size());
    for (const TF_Tensor& input : op->inputs) {
      if (!input.variable) inputs.push_back(value_of(input));
    }
    for (TF_Tensor& result : prepared->program->run(std::move(inputs)))
      *results++ = new TFE_TensorHandle{std::move(result)};
  });
}
