#include "ops/scan.h"

#include "base/check.h"
#include "ops/primitive.h"

namespace weir {
namespace {

void infer_scan(Inference& in) {
  const int carried = in.attributes().get<int>("carried");
  const int64_t trips = in.ints(0)[0];
  int index = 0;
  for (const Value output : in.attributes().get<Subgraph>("body")->outputs()) {
    Dims dims = output.type().shape.dims();
    if (index++ >= carried) dims.insert(0, trips == kUnknownInt ? kUnknownDim : trips);
    in.result(output.type().dtype, dims);
  }
}

void require_fixed(const ValueType& type) {
  if (!type.is_plannable()) throw NotYetKnown(kOpaqueSource);
}

}  // namespace

const Primitive prim::kScan{.name = "scan", .infer = infer_scan, .value_inputs = 0b1};

ScanParts::ScanParts(const Node& node)
    : body(node.attributes.get<Subgraph>("body")),
      carried(node.attributes.get<int>("carried")),
      sequences(node.attributes.get<int>("sequences")),
      is_lifted(node.attributes.get<bool>("is_lifted")) {}

Exprs ops::counted_loop(Expr trips, const Exprs& initial, const Exprs& sequences,
                        FunctionRef<Exprs(const Exprs&, const Exprs&)> body, bool is_lifted) {
  Builder& builder = trips.builder();
  const std::string origin = builder.origin;
  Builder::Scope scope(builder);
  const auto parameter = [&](DType dtype, const Dims& dims) {
    const ValueType type{.dtype = dtype, .shape = dims, .sources = kOpaqueSource};
    require_fixed(type);
    return builder.parameter(type);
  };
  Exprs carried;
  Exprs rows;
  for (const Expr& value : initial) carried.push_back(parameter(value.dtype(), value.dims()));
  for (const Expr& sequence : sequences)
    rows.push_back(parameter(sequence.dtype(), sequence.dims().sub(1, sequence.rank())));
  const Exprs outputs = body(carried, rows);
  for (size_t i = 0; i < outputs.size(); ++i) {
    require_fixed(outputs[i].type());
    if (i < carried.size() && !same_type(outputs[i].type(), carried[i].type()))
      throw NotYetKnown(kOpaqueSource);
  }
  const Builder::Scope::Body traced = scope.finish(outputs);

  Exprs inputs{trips};
  for (const Exprs* part : {&initial, &sequences, &traced.captures}) inputs.append(*part);
  Attributes attributes{{"body", Subgraph(traced.graph)},
                        {"carried", std::ssize(initial)},
                        {"sequences", std::ssize(sequences)},
                        {"is_lifted", is_lifted}};
  if (!traced.graph->effects().empty()) attributes.set("has_effects", true);
  builder.origin = origin;
  return builder.apply_all(prim::kScan, inputs, attributes);
}

}  // namespace weir
