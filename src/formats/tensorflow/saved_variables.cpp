#include "formats/tensorflow/saved_variables.h"

#include <map>
#include <set>

#include "base/check.h"
#include "transform/source.h"

namespace weir::tensorflow {

namespace {

/// Follows handles and restored tensors through the ops that only pass them on, and into calls.
class Search {
 public:
  explicit Search(const Dialect& dialect) : dialect_(dialect) {}

  void visit(const Region& region, std::map<Value, Value> sources, int depth) {
    check(depth < kMaxCallDepth, "calls nest more than {} deep", kMaxCallDepth);
    const auto source_of = [&](Value value) {
      const auto known = sources.find(value);
      return known == sources.end() ? value : known->second;
    };
    for (Node* node : region.nodes()) {
      if (node->op == "Identity" && node->input_count() == 1) {
        sources[node->output()] = source_of(node->input(0));
      } else if ((node->op == "Assign" || node->op == "AssignVariableOp") && node->input_count() == 2) {
        note(*source_of(node->input(0)).node, source_of(node->input(1)));
      } else if (node->op.ends_with("PartitionedCall")) {
        const Subgraph body = dialect_.function(node->attributes.get<FunctionName>("f"));
        std::map<Value, Value> arguments;
        for (int i = 0; i < std::min<int64_t>(node->input_count(), std::ssize(body->inputs())); ++i)
          arguments[body->inputs()[i]] = source_of(node->input(i));
        if (calls_.emplace(body.get(), arguments).second) visit(Region::whole(body), arguments, depth + 1);
      }
    }
  }

  std::vector<SavedVariable> found;

 private:
  void note(const Node& target, Value value) {
    if (!target.variable || value.node->op != "RestoreV2") return;
    const auto listed = [&](int input) {
      const Node* constant = value.node->input(input).node;
      if (constant == nullptr || constant->op != "Const")
        unsupported("saving for {}, whose names are computed,", *value.node);
      const auto strings = constant->attributes.get<Tensor>("value");
      check(strings.dtype() == DType::String && strings.rank() == 1 && value.index < strings.size(),
            "{} has no name for its tensor {}", *value.node, value.index);
      return std::string(*strings.row(value.index).data<std::string_view>());
    };
    found.push_back({target.variable->id, listed(1), listed(2)});
  }

  const Dialect& dialect_;
  std::set<std::pair<const Graph*, std::map<Value, Value>>> calls_;
};

}  // namespace

std::vector<SavedVariable> variables_restored_by(const Subgraph& graph, Node& restore,
                                                 const Dialect& dialect) {
  Search search(dialect);
  search.visit({graph, {}, {}, {&restore}}, {}, 0);
  return std::move(search.found);
}

}  // namespace weir::tensorflow
