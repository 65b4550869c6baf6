// TensorFlow's behaviour at its C API. The same program can be linked to the real library.

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tensorflow/c/c_api_experimental.h"

namespace {

using Floats = std::vector<float>;
using Dims = std::vector<int64_t>;
using Outputs = std::vector<TF_Output>;
using Tensor = std::shared_ptr<TF_Tensor>;
using Handle = std::shared_ptr<TFE_TensorHandle>;
using Description = TF_OperationDescription*;

bool is_weir() { return std::string(TF_Version()).ends_with("weir"); }

Tensor tensor(const Floats& values, const Dims& dims = {}) {
  Tensor made(TF_AllocateTensor(TF_FLOAT, dims.data(), static_cast<int>(dims.size()), values.size() * 4),
              TF_DeleteTensor);
  std::copy(values.begin(), values.end(), static_cast<float*>(TF_TensorData(made.get())));
  return made;
}

/// Deletes the tensor.
Floats take_floats(TF_Tensor* result) {
  if (result == nullptr) return {};
  const Tensor owned(result, TF_DeleteTensor);
  const auto* first = static_cast<const float*>(TF_TensorData(result));
  return {first, first + TF_TensorElementCount(result)};
}

class CApi : public testing::Test {
 protected:
  ~CApi() override {
    TF_DeleteGraph(graph);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    TF_DeleteStatus(status);
  }

  TF_Code code() const { return TF_GetCode(status); }

  TF_Output add(const char* op, const Outputs& inputs, const std::function<void(Description)>& set = {},
                std::string name = {}) {
    if (name.empty()) name = "n" + std::to_string(++node_count);
    Description description = TF_NewOperation(building, op, name.c_str());
    if (op == std::string("Merge")) {
      TF_AddInputList(description, inputs.data(), static_cast<int>(inputs.size()));
    } else {
      for (const TF_Output& input : inputs) TF_AddInput(description, input);
    }
    if (set) set(description);
    return {TF_FinishOperation(description, status), 0};
  }
  TF_Output declare(const char* op, const Dims& dims, const std::string& name = {}) {
    const auto set = [&](Description node) {
      TF_SetAttrType(node, "dtype", TF_FLOAT);
      TF_SetAttrShape(node, "shape", dims.data(), static_cast<int>(dims.size()));
    };
    return add(op, {}, set, name);
  }
  TF_Output input(const Dims& dims = {}, const std::string& name = {}) {
    return declare("Placeholder", dims, name);
  }
  TF_Output constant(const Floats& values, const Dims& dims = {}) {
    return add("Const", {}, [&](Description node) {
      TF_SetAttrType(node, "dtype", TF_FLOAT);
      TF_SetAttrTensor(node, "value", tensor(values, dims).get(), status);
    });
  }
  TF_Output read(TF_Output variable) {
    return add("ReadVariableOp", {variable},
               [](Description node) { TF_SetAttrType(node, "dtype", TF_FLOAT); });
  }

  Floats fetch(TF_Output output, TF_Output feed = {}, const Tensor& value = {}) {
    TF_Tensor* fed = value.get();
    TF_Tensor* result = nullptr;
    TF_SessionRun(session, nullptr, &feed, &fed, value ? 1 : 0, &output, &result, 1, nullptr, 0, nullptr,
                  status);
    return take_floats(result);
  }
  TF_Code run(TF_Output target) {
    TF_SessionRun(session, nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0, &target.oper, 1, nullptr,
                  status);
    return code();
  }
  std::string encoded(TF_Output output, const char* name) {
    const std::shared_ptr<TF_Buffer> buffer(TF_NewBuffer(), TF_DeleteBuffer);
    TF_SetStatus(status, TF_OK, "");  // The real library leaves an earlier error there.
    TF_OperationGetAttrValueProto(output.oper, name, buffer.get(), status);
    return code() == TF_OK ? std::string(static_cast<const char*>(buffer->data), buffer->length) : "";
  }

  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_Graph* building = graph;
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session = TF_NewSession(graph, options, status);
  int node_count = 0;
};

TEST_F(CApi, AdoptsOnlyAlignedMemory) {
  alignas(64) std::array<float, 4> memory{};
  int freed = 0;
  const int64_t size = 2;
  const auto wrap = [&](float* data, size_t bytes) {
    return TF_NewTensor(
        TF_FLOAT, &size, 1, data, bytes, [](void*, size_t, void* count) { ++*static_cast<int*>(count); },
        &freed);
  };
  TF_Tensor* adopted = wrap(memory.data(), 12);
  EXPECT_EQ(TF_TensorData(adopted), memory.data());
  EXPECT_EQ(TF_TensorByteSize(adopted), 12);
  EXPECT_EQ(TF_TensorMaybeMove(adopted), nullptr);
  EXPECT_EQ(freed, 0);
  TF_DeleteTensor(adopted);
  EXPECT_EQ(freed, 1);
  const Tensor copied(wrap(&memory[1], 8), TF_DeleteTensor);
  EXPECT_EQ(freed, 2);
  EXPECT_EQ(wrap(memory.data(), 4), nullptr);
  EXPECT_EQ(freed, 3);
  EXPECT_NE(TF_TensorData(tensor({}, {0}).get()), nullptr);
}

TEST_F(CApi, CarriesStrings) {
  const std::string text(40, 'x');
  const Tensor fed(TF_AllocateTensor(TF_STRING, nullptr, 0, sizeof(TF_TString)), TF_DeleteTensor);
  auto* string = static_cast<TF_TString*>(TF_TensorData(fed.get()));
  TF_StringInit(string);
  TF_StringCopy(string, text.data(), text.size());
  EXPECT_EQ(TF_TString_GetType(string), TF_TSTR_LARGE);
  const TF_Output x =
      add("Placeholder", {}, [](Description node) { TF_SetAttrType(node, "dtype", TF_STRING); });
  const TF_Output y = add("Add", {x, x});
  TF_Tensor* value = fed.get();
  TF_Tensor* result = nullptr;
  TF_SessionRun(session, nullptr, &x, &value, 1, &y, &result, 1, nullptr, 0, nullptr, status);
  ASSERT_EQ(code(), TF_OK) << TF_Message(status);
  const auto* joined = static_cast<TF_TString*>(TF_TensorData(result));
  EXPECT_EQ(std::string(TF_TString_GetDataPointer(joined), TF_TString_GetSize(joined)), text + text);
  TF_DeleteTensor(result);
  EXPECT_EQ(TF_DataTypeSize(TF_STRING), 0);
}

TEST_F(CApi, RefusesInvalidNodesAndLeavesTheirNamesFree) {
  const TF_Output x = input({2, 3}, "x");
  const TF_Output whole = add("Cast", {x}, [](Description node) { TF_SetAttrType(node, "DstT", TF_INT32); });
  const std::vector<std::pair<const char*, Outputs>> invalid{
      {"Unheard", {}}, {"Placeholder", {}}, {"Neg", {x, x}}, {"AddV2", {x, whole}}, {"MatMul", {x, x}}};
  for (const auto& [op, inputs] : invalid) {
    EXPECT_EQ(add(op, inputs, {}, "y").oper, nullptr) << op;
    EXPECT_EQ(code(), TF_INVALID_ARGUMENT) << op;
  }
  EXPECT_EQ(add("Neg", {x}, {}, "x").oper, nullptr);
  EXPECT_NE(add("Neg", {x}, {}, "y").oper, nullptr);
  EXPECT_EQ(TF_OperationOutputNumConsumers(x), 2);
}

TEST_F(CApi, InfersShapesAndServesAttributes) {
  const TF_Output y = add("MatMul", {input({-1, 3}), input({3, 5})},
                          [](Description node) { TF_SetAttrIntList(node, "_sizes", Dims{1, 2}.data(), 2); });
  Dims dims(2);
  TF_GraphGetTensorShape(graph, y, dims.data(), 2, status);
  EXPECT_EQ(dims, (Dims{-1, 5}));
  TF_GraphGetTensorShape(graph, y, dims.data(), 1, status);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  EXPECT_EQ(encoded(y, "transpose_a"), std::string("\x28\0", 2));
  EXPECT_EQ(encoded(y, "T"), "\x30\x01");
  EXPECT_EQ(encoded(y, "_sizes"), "\x0a\x04\x1a\x02\x01\x02");
  EXPECT_EQ(TF_OperationGetAttrMetadata(y.oper, "_sizes", status).list_size, 2);
  encoded(y, "missing");
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  TF_OperationGetAttrInt(y.oper, "missing", dims.data(), status);
  EXPECT_EQ(code(), TF_NOT_FOUND);
  TF_OperationGetAttrInt(y.oper, "T", dims.data(), status);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  EXPECT_EQ(TF_GetHandleShapeAndType(graph, y), nullptr);
}

TEST_F(CApi, ImportsWhatItExports) {
  add("Neg", {input({}, "x")}, {}, "y");
  const std::shared_ptr<TF_Buffer> bytes(TF_NewBuffer(), TF_DeleteBuffer);
  TF_GraphToGraphDef(graph, bytes.get(), status);
  const std::shared_ptr<TF_ImportGraphDefOptions> how(TF_NewImportGraphDefOptions(),
                                                      TF_DeleteImportGraphDefOptions);
  TF_GraphImportGraphDef(graph, bytes.get(), how.get(), status);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  const TF_Buffer damaged{"\xff\xff", 2, nullptr};
  TF_GraphImportGraphDef(graph, &damaged, how.get(), status);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  TF_ImportGraphDefOptionsSetPrefix(how.get(), "again");
  TF_ImportGraphDefOptionsAddInputMapping(how.get(), "x", 0, constant({4}));
  TF_GraphImportGraphDef(graph, bytes.get(), how.get(), status);
  EXPECT_EQ(fetch({TF_GraphOperationByName(graph, "again/y"), 0}), Floats{-4});
}

TEST_F(CApi, RunsUntilClosedThoughTheGraphIsDeleted) {
  const TF_Output x = input();
  const TF_Output y = add("Neg", {x});
  EXPECT_EQ(fetch(y), Floats{});
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  TF_DeleteGraph(std::exchange(graph, nullptr));
  EXPECT_EQ(fetch(y, x, tensor({2})), Floats{-2});
  fetch(y, x, tensor({1, 2}, {2}));
  EXPECT_EQ(code(), is_weir() ? TF_INVALID_ARGUMENT : TF_OK);
  TF_CloseSession(session, status);
  TF_CloseSession(session, status);
  EXPECT_EQ(code(), TF_OK);
  EXPECT_EQ(run(y), TF_CANCELLED);
}

TEST_F(CApi, KeepsVariablesInTheSession) {
  const TF_Output variable = declare("VarHandleOp", {});
  const TF_Output value = read(variable);
  const TF_Output step = add("AssignAddVariableOp", {variable, constant({1})});
  const TF_Output start = add("AssignVariableOp", {variable, constant({5})});
  EXPECT_EQ(run(value), TF_FAILED_PRECONDITION);
  EXPECT_EQ(run(step), TF_NOT_FOUND);
  EXPECT_EQ(run(start), TF_OK);
  EXPECT_EQ(fetch(value), Floats{5});
  const auto count = [&] {
    const std::shared_ptr<TF_Status> own(TF_NewStatus(), TF_DeleteStatus);
    for (int i = 0; i < 100; ++i)
      TF_SessionRun(session, nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0, &step.oper, 1, nullptr,
                    own.get());
  };
  std::thread other(count);
  count();
  other.join();
  EXPECT_EQ(fetch(value), Floats{205});
  TF_DeleteSession(std::exchange(session, TF_NewSession(graph, options, status)), status);
  fetch(value);
  EXPECT_EQ(code(), TF_FAILED_PRECONDITION);
}

TEST_F(CApi, ClosesALoopByUpdatingAnEdge) {
  const auto enter = [&](float value, bool is_constant) {
    return add("Enter", {constant({value})}, [&](Description node) {
      TF_SetAttrString(node, "frame_name", "f", 1);
      TF_SetAttrBool(node, "is_constant", is_constant ? 1 : 0);
    });
  };
  const TF_Output first = enter(0, false);
  const TF_Output merge = add("Merge", {first, first});
  const TF_Output fork = add("Switch", {merge, add("LoopCond", {add("Less", {merge, enter(10, true)})})});
  const TF_Output next = add("NextIteration", {add("AddV2", {{fork.oper, 1}, enter(1, true)})});
  TF_UpdateEdge(graph, next, {merge.oper, 1}, status);
  EXPECT_EQ(TF_OperationOutputNumConsumers(first), 1);
  EXPECT_EQ(fetch(add("Exit", {fork})), Floats{10}) << TF_Message(status);
}

TEST_F(CApi, ChecksEditsAndShowsThemToSessions) {
  const TF_Output y = add("Neg", {constant({1})});
  TF_UpdateEdge(graph, constant({1, 2}, {2}), {y.oper, 0}, status);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  EXPECT_EQ(fetch(y), Floats{-1});
  if (!is_weir()) return;
  for (const int index : {-1, 1}) {
    TF_UpdateEdge(graph, constant({2}), {y.oper, index}, status);
    EXPECT_EQ(code(), TF_OUT_OF_RANGE);
  }
  TF_UpdateEdge(graph, constant({2}), {y.oper, 0}, status);
  EXPECT_EQ(fetch(y), Floats{-2});
}

TEST_F(CApi, BuildsWhileLoops) {
  TF_Output start = constant({1});
  TF_WhileParams loop = TF_NewWhile(graph, &start, 1, status);
  building = loop.cond_graph;
  loop.cond_output = add("Less", {loop.cond_inputs[0], constant({100})});
  building = loop.body_graph;
  loop.body_outputs[0] = add("Mul", {loop.body_inputs[0], constant({2})});
  loop.name = "doubling";
  TF_Output result{};
  TF_FinishWhile(&loop, status, &result);
  ASSERT_EQ(code(), TF_OK) << TF_Message(status);
  EXPECT_EQ(fetch(result), Floats{128}) << TF_Message(status);
}

TEST_F(CApi, CallsFunctions) {
  const TF_Output x = input();
  const TF_Output y = add("Square", {x});
  TF_Function* function =
      TF_GraphToFunction(graph, "squared", 0, -1, nullptr, 1, &x, 1, &y, nullptr, nullptr, nullptr, status);
  TF_GraphCopyFunction(graph, function, nullptr, status);
  TF_DeleteFunction(function);
  const TF_Output call = add("squared", {constant({3})});
  EXPECT_STREQ(TF_OperationOpType(call.oper), "squared");
  EXPECT_EQ(fetch(call), Floats{9}) << TF_Message(status);
}

TEST_F(CApi, AddsGradients) {
  TF_Output x = input({2});
  TF_Output y = add("Mul", {add("Square", {x}), constant({3})});
  TF_Output gradient{};
  TF_AddGradients(graph, &y, 1, &x, 1, nullptr, status, &gradient);
  ASSERT_EQ(code(), TF_OK) << TF_Message(status);
  EXPECT_TRUE(std::string(TF_OperationName(gradient.oper)).starts_with("gradients/"));
  EXPECT_EQ(fetch(gradient, x, tensor({1, 2}, {2})), (Floats{6, 12}));
  TF_AddGradientsWithPrefix(graph, "gradients", &y, 1, &x, 1, nullptr, status, &gradient);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  TF_Output unrelated = input();
  TF_AddGradients(graph, &y, 1, &unrelated, 1, nullptr, status, &gradient);
  EXPECT_EQ(code(), TF_INVALID_ARGUMENT);
  TF_Output stopped = add("StopGradient", {x});
  TF_AddGradients(graph, &stopped, 1, &x, 1, nullptr, status, &gradient);
  EXPECT_EQ(code(), TF_OK);
  EXPECT_EQ(gradient.oper, nullptr);
}

TEST_F(CApi, AddsGradientsWhereShapesAreOpen) {
  TF_Output weights = declare("VariableV2", {2, 1});
  const TF_Output x = input({-1, 2});
  TF_Output y = add("Square", {add("AddV2", {add("MatMul", {x, weights}), constant({1})})});
  TF_Output gradient{};
  TF_AddGradients(graph, &y, 1, &weights, 1, nullptr, status, &gradient);
  ASSERT_EQ(code(), TF_OK) << TF_Message(status);
  run(add("Assign", {weights, constant({1, 1}, {2, 1})}));
  EXPECT_EQ(fetch(gradient, x, tensor({1, 2, 0, 1}, {2, 2})), (Floats{8, 20})) << TF_Message(status);

  TF_Output any = add("Placeholder", {}, [](Description node) { TF_SetAttrType(node, "dtype", TF_FLOAT); });
  y = add("Mul", {add("Square", {any}), any});
  TF_AddGradients(graph, &y, 1, &any, 1, nullptr, status, &gradient);
  EXPECT_EQ(code(), is_weir() ? TF_UNIMPLEMENTED : TF_OK);
}

TEST_F(CApi, RunsInParts) {
  const Outputs feeds{input(), input()};
  const Outputs fetches{add("Neg", {feeds[0]}), add("Sub", feeds)};
  const char* handle = nullptr;
  TF_SessionPRunSetup(session, feeds.data(), 2, fetches.data(), 2, nullptr, 0, &handle, status);
  const auto part = [&](int index, float number) {
    const Tensor value = tensor({number});
    TF_Tensor* fed = value.get();
    TF_Tensor* result = nullptr;
    TF_SessionPRun(session, handle, &feeds[index], &fed, 1, &fetches[index], &result, 1, nullptr, 0, status);
    return take_floats(result);
  };
  EXPECT_EQ(part(0, 7), Floats{-7});
  EXPECT_EQ(part(1, 3), Floats{4});
  TF_DeletePRunHandle(handle);
}

TEST_F(CApi, RunsOpsEagerly) {
  const std::shared_ptr<TFE_ContextOptions> how(TFE_NewContextOptions(), TFE_DeleteContextOptions);
  const std::shared_ptr<TFE_Context> context(TFE_NewContext(how.get(), status), TFE_DeleteContext);
  const auto execute = [&](const std::string& name, const std::vector<Handle>& inputs,
                           const std::string& shared = {}) {
    const std::shared_ptr<TFE_Op> op(TFE_NewOp(context.get(), name.c_str(), status), TFE_DeleteOp);
    for (const Handle& operand : inputs) TFE_OpAddInput(op.get(), operand.get(), status);
    if (name == "VarHandleOp" || name == "ReadVariableOp") TFE_OpSetAttrType(op.get(), "dtype", TF_FLOAT);
    if (!shared.empty()) {
      TFE_OpSetAttrShape(op.get(), "shape", nullptr, 0, status);
      TFE_OpSetAttrString(op.get(), "shared_name", shared.data(), shared.size());
    }
    TFE_TensorHandle* result = nullptr;
    int count = 1;
    TFE_Execute(op.get(), &result, &count, status);
    return Handle(result, TFE_DeleteTensorHandle);
  };
  const auto floats = [&](const Handle& handle) {
    return handle ? take_floats(TFE_TensorHandleResolve(handle.get(), status)) : Floats{};
  };
  const Handle three(TFE_NewTensorHandle(tensor({3}).get(), status), TFE_DeleteTensorHandle);
  EXPECT_EQ(floats(execute("Mul", {three, three})), Floats{9});
  EXPECT_EQ(TFE_NewOp(context.get(), "Unheard", status), nullptr);
  EXPECT_EQ(code(), TF_NOT_FOUND);

  const Handle named = execute("VarHandleOp", {}, "v");
  execute("AssignVariableOp", {named, three});
  EXPECT_EQ(floats(execute("ReadVariableOp", {execute("VarHandleOp", {}, "v")})), Floats{3});
  EXPECT_EQ(floats(execute("ReadVariableOp", {execute("Identity", {named})})), Floats{3});
  const std::string anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  execute("AssignVariableOp", {execute("VarHandleOp", {}, anonymous), three});
  const Handle is_set = execute("VarIsInitializedOp", {execute("VarHandleOp", {}, anonymous)});
  const Tensor flag(TFE_TensorHandleResolve(is_set.get(), status), TF_DeleteTensor);
  EXPECT_FALSE(*static_cast<bool*>(TF_TensorData(flag.get())));
  execute("ReadVariableOp", {execute("VarHandleOp", {}, "unset")});
  EXPECT_EQ(code(), TF_FAILED_PRECONDITION);
}

TEST_F(CApi, ListsOpsAndMissesSavedModels) {
  const std::shared_ptr<TF_Buffer> list(TF_GetAllOpList(), TF_DeleteBuffer);
  EXPECT_NE(std::string(static_cast<const char*>(list->data), list->length).find("\x0a\x06MatMul"),
            std::string::npos);
  const char* tag = "serve";
  EXPECT_EQ(TF_LoadSessionFromSavedModel(options, nullptr, "no such folder", &tag, 1, graph, nullptr, status),
            nullptr);
  EXPECT_EQ(code(), TF_NOT_FOUND);
}

}  // namespace
