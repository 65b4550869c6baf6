#include "api/graphs/custom_ops.h"

#include <map>
#include <mutex>

#include "api/graphs/access.h"
#include "api/graphs/vocabulary.h"
#include "base/check.h"
#include "ops/primitive.h"

namespace weir {
namespace {

struct Registered {
  graphs::CustomOp definition;
  OpDef def;
  Op op;
};

struct Registry {
  std::mutex mutex;
  std::map<std::string, Registered, std::less<>> ops;
};

/// Never destroyed: its functions may belong to an interpreter that has gone by then.
Registry& registry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

const Registered* find_registered(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().ops.find(name);
  return found == registry().ops.end() ? nullptr : &found->second;
}

Exprs lower_custom(OpContext& context) {
  const Registered& registered = *find_registered(context.node().op);
  CustomCall call{&registered.definition, graphs::Access::wrap(context.node().attributes)};
  call.attributes.merge(graphs::Access::wrap(registered.op.signature.defaults));
  std::vector<graphs::Type> inputs;
  for (const Expr& input : context.inputs()) inputs.push_back({input.dtype(), input.shape()});
  call.results = call.op->infer(inputs, call.attributes);
  return context.builder().apply_all(prim::kCustom, context.inputs(), {{"call", Attribute::object(call)}});
}

void infer_custom(Inference& in) {
  for (const auto& [dtype, shape] : in.attributes().object<CustomCall>("call").results)
    in.result(dtype, shape);
}

Tensors evaluate_custom(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto& call = attributes.object<CustomCall>("call");
  Tensors results = call.op->kernel({inputs.begin(), inputs.end()}, call.attributes);
  check(results.size() == call.results.size(), "the kernel gave {} results, but the shape rule promised {}",
        results.size(), call.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [dtype, shape] = call.results[i];
    check(results[i] && results[i].dtype() == dtype && shape.is_compatible_with(results[i].shape()),
          "the kernel gave {}, but the shape rule promised {}{}", results[i], dtype, shape);
    results[i] = results[i].dense().owned();
  }
  return results;
}

}  // namespace

const Primitive prim::kCustom{.name = "custom", .infer = infer_custom, .evaluate = evaluate_custom};

const Op* find_custom_op(std::string_view name) {
  const Registered* registered = find_registered(name);
  return registered == nullptr ? nullptr : &registered->op;
}

void graphs::register_op(CustomOp op) {
  const size_t parenthesis = op.signature.find('(');
  check(parenthesis != std::string::npos && parenthesis > 0,
        "expected a signature such as 'clamp(x: T) -> (y: T) {limit: float = 1}', but got '{}'",
        op.signature);
  const std::string name = op.signature.substr(0, parenthesis);
  check(op.infer && op.kernel, "op '{}' needs a shape rule and a kernel", name);
  // A name with a domain has dots, which a signature's own name cannot.
  OpSignature signature = OpSignature::parse("op" + op.signature.substr(parenthesis));
  const std::scoped_lock lock(registry().mutex);
  check(vocabulary().find(name) == nullptr && !registry().ops.contains(name), "there already is an op '{}'",
        name);
  Registered& registered = registry().ops[name];
  registered.definition = std::move(op);
  registered.def = {registered.definition.signature, lower_custom};
  registered.op = {&registered.def, std::move(signature)};
}

}  // namespace weir
