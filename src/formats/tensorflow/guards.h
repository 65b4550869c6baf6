#pragma once

#include <compare>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace weir::tensorflow {

/// That a predicate, given by its number, has a value.
struct Literal {
  int predicate = 0;
  bool value = false;

  friend auto operator<=>(const Literal&, const Literal&) = default;
};

/// A node is alive when all of these hold. They are sorted, and a predicate is alive whenever the literals
/// before it hold, so they can be tested in order.
using Guard = std::vector<Literal>;

/// A copy of a region without frames in which every node says when it is alive. Switch nodes only forward
/// their data. Merge nodes are spelled as joins, which give input 0 if a predicate is false and input 1 if it
/// is true.
class GuardedGraph {
 public:
  explicit GuardedGraph(const Region& region);

  /// Its outputs are always alive, or else an error.
  const Region& region() const { return region_; }
  const Guard& guard(const Node& node) const { return facts_[node.id()].guard; }
  /// The predicate by which a join chooses. Negative for any other node.
  int join_predicate(const Node& node) const { return facts_[node.id()].joins_on; }
  Value predicate(int number) const { return predicates_[number]; }

 private:
  struct Facts {
    Guard guard;
    /// For a Switch, what else each output needs.
    std::vector<Guard> sides;
    int joins_on = -1;
  };

  /// What a Merge may give: one of its inputs, or a choice among several.
  struct Candidate {
    Value value;
    /// Null if nothing asks which input was taken.
    Value position;
    Guard guard;
  };

  Guard guard_of(Value value) const;
  int number_predicate(Value predicate);
  void visit(Node& node);
  void visit_switch(Node& node);
  void visit_merge(Node& merge);
  Candidate choose(const std::string& name, Literal literal, const Candidate& if_holds,
                   const Candidate& otherwise, const Guard& guard);
  Candidate first_alive(const std::string& name, const Candidate& first, const Candidate& second);

  Value add(const std::string& name, std::string_view op, const std::vector<Value>& inputs,
            Attributes attributes, Facts facts);
  Value add_constant(const std::string& name, const Tensor& value);
  Value add_join(const std::string& name, int predicate, Value if_false, Value if_true, const Guard& guard);
  /// A boolean, alive where `given` holds, that says whether `literals` do.
  Value add_test(const std::string& name, const Guard& literals, const Guard& given);

  std::shared_ptr<Graph> graph_;
  Region region_;
  /// By node id.
  std::vector<Facts> facts_;
  std::vector<Value> predicates_;
  std::map<Value, int> predicate_numbers_;
};

}  // namespace weir::tensorflow
