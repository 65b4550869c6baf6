#include <algorithm>

#include "ops/builder.h"
#include "ops/elementwise_primitives.h"
#include "transform/rewrites/elementwise.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;
using Program = ElementwiseProgram;

/// An instruction whose operands are still values of the graph.
struct Member {
  Expr result;
  Program::Instruction instruction;
  Exprs operands;
};

bool is_fusable(Expr x) {
  return element_op(x.node()) && is_numeric(x.dtype()) && is_numeric(x.inputs().back().dtype());
}

/// A smaller operand is left out, because the chain would compute it again for each repeat.
bool may_join(Expr x, Expr root) { return is_fusable(x) && x.shape() == root.shape(); }

Member member_for(Expr x) {
  Member member{x, instruction_of(x.node()), x.inputs()};
  if (!is(x, Op::Add) || x.dtype() != DType::Float32) return member;
  for (const int side : {0, 1}) {
    const Expr term = x.input(side);
    if ((is(term, Op::Multiply) || is(term, Op::Square)) && term.has_one_use() && may_join(term, x)) {
      member.instruction.op = Op::MultiplyAdd;
      member.operands = {term.input(0), term.inputs().back(), x.input(1 - side)};
      break;
    }
  }
  return member;
}

/// Grows from the result towards the inputs, so each member comes after all that use it.
class Chain {
 public:
  explicit Chain(Expr root) {
    add(member_for(root));
    for (size_t next = 0; next < inputs_.size() && has_room();) {
      const Expr input = inputs_[next];
      if (may_join(input, root) && is_private(input)) {
        inputs_.erase(inputs_.begin() + static_cast<ptrdiff_t>(next));
        add(member_for(input));
        next = 0;
      } else {
        ++next;
      }
    }
  }

  bool is_one_node() const { return nodes_.size() == 1; }
  const Exprs& inputs() const { return inputs_; }

  Program program() const {
    Program program;
    Exprs values = inputs_;
    for (const Expr& input : inputs_) program.inputs.push_back(input.dtype());
    for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
      Program::Instruction& instruction = program.instructions.emplace_back(member->instruction);
      for (size_t i = 0; i < member->operands.size(); ++i) {
        instruction.operands[i] =
            static_cast<int>(std::ranges::find(values, member->operands[i]) - values.begin());
      }
      values.push_back(member->result);
    }
    return program;
  }

 private:
  bool has_room() const {
    return members_.size() < Program::kMaxInstructions && inputs_.size() + 2 <= Program::kMaxInputs;
  }

  bool is_private(Expr x) const {
    return std::ranges::all_of(x.value().uses(),
                               [&](const Use& use) { return std::ranges::count(nodes_, use.node) != 0; });
  }

  void add(Member member) {
    nodes_.push_back(&member.result.node());
    if (member.instruction.op == Op::MultiplyAdd) {
      nodes_.push_back(&member.result.input(member.result.input(0) == member.operands[2] ? 1 : 0).node());
    }
    for (const Expr& operand : member.operands) {
      if (std::ranges::count(inputs_, operand) == 0) inputs_.push_back(operand);
    }
    members_.push_back(std::move(member));
  }

  std::vector<Member> members_;
  std::vector<const Node*> nodes_;
  Exprs inputs_;
};

}  // namespace

Exprs fuse_elementwise(Expr root) {
  if (!is_fusable(root)) return {};
  const Chain chain(root);
  if (chain.is_one_node()) return {};
  return root.builder().apply(prim::kFusedElementwise, chain.inputs(),
                              {{"program", Attribute::object(chain.program())}});
}

}  // namespace weir::rewrites
