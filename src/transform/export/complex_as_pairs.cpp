#include <algorithm>
#include <array>

#include "base/check.h"
#include "kernels/fourier/fourier.h"
#include "ops/control.h"
#include "ops/elementwise_primitives.h"
#include "ops/indexing.h"
#include "ops/primitive.h"
#include "ops/products.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"
#include "transform/export/translation.h"

namespace weir {
namespace {

bool holds_complex(Value value) { return is_complex(value.type().dtype); }
DType part_type(DType dtype) { return dtype == DType::Complex64 ? DType::Float32 : DType::Float64; }

struct Parts {
  Expr real;
  Expr imaginary;

  static Parts of(Expr pairs) { return {ops::take(pairs, -1, 0), ops::take(pairs, -1, 1)}; }
  Expr pairs() const {
    const Expr shape = ops::broadcast_shape(ops::shape_of(real), ops::shape_of(imaginary));
    return ops::stack({ops::broadcast_to(real, shape), ops::broadcast_to(imaginary, shape)}, -1);
  }
};

Parts product(const Parts& a, const Parts& b, Expr (*times)(Expr, Expr)) {
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

void infer_fourier(Inference& in) {
  const auto kind = in.attributes().object<FourierKind>("kind");
  const auto length = in.attributes().get<int64_t>("length");
  Dims dims = in.dims(0);
  if (kind != FourierKind::RealForward) dims.pop_back();
  dims.back() = kind == FourierKind::RealForward ? length / 2 + 1 : length;
  if (kind != FourierKind::RealInverse) dims.push_back(2);
  in.result(in.dtype(0), dims);
}

Expr fourier(const Node& node, Expr x) {
  const auto kind = node.attributes.object<FourierKind>("kind");
  const auto length = node.attributes.get<int64_t>("length");
  check(length > 0, "the length is zero");
  const int axis = x.rank() - (kind == FourierKind::RealForward ? 1 : 2);
  Dims dims = x.dims();
  dims[axis] = kind == FourierKind::RealInverse ? length / 2 + 1 : length;
  Builder& builder = x.builder();
  x = ops::slice(x, axis, 0, dims[axis]);
  Exprs after(x.rank(), builder.index(0));
  after[axis] = builder.index(dims[axis]) - ops::dim_of(x, axis);
  x = ops::ensure_shape(ops::pad(x, builder.ints(Dims::filled(x.rank(), 0)), ops::join_ints(after)), dims);
  return builder.apply(prim::kFourierOfPairs, x, node.attributes);
}

Expr cast(const Node& node, Expr x) {
  const DType dtype = node.type().dtype;
  if (!is_complex(dtype)) return ops::cast(Parts::of(x).real, dtype);
  x = ops::cast(x, part_type(dtype));
  return holds_complex(node.input(0)) ? x : Parts{x, ops::full_like(x, 0)}.pairs();
}

Expr arithmetic(ElementOp op, const Node& node, const Exprs& in) {
  if (op == ElementOp::Cast) return cast(node, in[0]);
  if (op == ElementOp::Complex) return Parts{in[0], in[1]}.pairs();
  if (op == ElementOp::Add) return in[0] + in[1];
  if (op == ElementOp::Subtract) return in[0] - in[1];
  if (op == ElementOp::Negate) return -in[0];
  if (op == ElementOp::Select) return ops::where(ops::expand_dims(in[0], {-1}), in[1], in[2]);
  const Parts a = Parts::of(in[0]);
  if (op == ElementOp::Real) return a.real;
  if (op == ElementOp::Imag) return a.imaginary;
  if (op == ElementOp::Conjugate) return Parts{a.real, -a.imaginary}.pairs();
  if (op == ElementOp::Exp)
    return Parts{ops::exp(a.real) * ops::cos(a.imaginary), ops::exp(a.real) * ops::sin(a.imaginary)}.pairs();
  const Parts b = Parts::of(in.back());
  if (op == ElementOp::Multiply || op == ElementOp::Square) return product(a, b, ops::multiply).pairs();
  if (op != ElementOp::Divide) unsupported("exporting this op on complex numbers");
  const Expr norm = ops::square(b.real) + ops::square(b.imaginary);
  return product(a, {b.real / norm, -b.imaginary / norm}, ops::multiply).pairs();
}

/// Whether the op does the same to the real and to the imaginary parts.
bool keeps_parts_apart(const Node& node) {
  if (node.primitive == &prim::kReduce)
    return node.attributes.object<Reduction>("reduction") != Reduction::Product;
  return node.primitive->view != nullptr || node.primitive->pieces != nullptr ||
         node.primitive == &prim::kGather || node.primitive == &prim::kGatherNd;
}

Exprs on_pairs(Builder& builder, const Node& node, const Exprs& in) {
  const bool gives_complex = node.output_count() > 0 && holds_complex(node.output());
  if (!gives_complex && std::ranges::none_of(node.inputs(), holds_complex)) return builder.replay(node, in);
  const DType dtype = gives_complex ? node.type().dtype : DType::Unknown;
  if (node.primitive == &prim::kConstant) {
    const Tensor& value = node.type().constant;
    Dims dims = value.shape();
    dims.push_back(2);
    return builder.constant(Tensor::wrap(part_type(dtype), dims, value.data(), value.owner()));
  }
  if (node.primitive == &prim::kFourier) return fourier(node, in[0]);
  if (node.primitive == &prim::kShapeOf) return ops::slice(ops::shape_of(in[0]), 0, 0, -1);
  if (node.primitive == &prim::kMatMul)
    return product(Parts::of(in[0]), Parts::of(in[1]), ops::matmul).pairs();
  if (const std::optional<ElementOp> op = element_op(node)) return arithmetic(*op, node, in);
  if (node.op == "bitcast") {
    const DType other = gives_complex ? node.input(0).type().dtype : node.type().dtype;
    if (other == part_type(gives_complex ? dtype : node.input(0).type().dtype)) return in[0];
  } else if (keeps_parts_apart(node)) {
    std::array<Expr, 2> results;
    for (const int part : {0, 1}) {
      Exprs operands = in;
      for (int index = 0; index < node.input_count(); ++index) {
        if (holds_complex(node.input(index))) operands[index] = ops::take(in[index], -1, part);
      }
      results[part] = builder.replay(node, operands)[0];
    }
    return ops::stack({results[0], results[1]}, -1);
  }
  unsupported("exporting this op on complex numbers");
}

}  // namespace

const Primitive prim::kFourierOfPairs{.name = "fourier_of_pairs", .infer = infer_fourier};

std::shared_ptr<Graph> complex_as_pairs(const Subgraph& graph) {
  if (std::ranges::any_of(graph->inputs(), holds_complex) ||
      std::ranges::any_of(graph->outputs(), holds_complex))
    unsupported("exporting complex numbers as an input, an output or state");
  return translate(graph, &on_pairs);
}

}  // namespace weir
