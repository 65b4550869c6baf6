#include <algorithm>
#include <set>
#include <unordered_map>

#include "formats/tensorflow/excerpt.h"
#include "formats/tensorflow/guards.h"
#include "formats/tensorflow/structure.h"

namespace weir::tensorflow {

namespace {

constexpr int kNone = -1;

/// Divides nodes into clusters, each of one predicate, such that no path leaves a cluster and comes back.
/// It works from the last node to the first, and keeps connected nodes together wherever it can.
class Clustering {
 public:
  /// For each node: its predicate or `kNone`, and the nodes that it depends on.
  Clustering(const std::vector<int>& predicates, const std::vector<std::vector<int>>& sources)
      : cluster_of(predicates.size(), kNone),
        predicates_(predicates),
        sources_(sources),
        sets_(predicates.size()),
        groups_(predicates.size()),
        waiting_users_(predicates.size()) {
    const auto count = static_cast<int>(predicates.size());
    for (int node = 0; node < count; ++node) {
      for (const int source : sources[node]) {
        if (predicates[node] != kNone && predicates[node] == predicates[source]) sets_.join(node, source);
      }
    }
    for (int node = 0; node < count; ++node) {
      for (const int source : sources[node]) {
        ++waiting_users_[source];
        if (sets_.find(source) != sets_.find(node)) ++groups_[sets_.find(source)].outside_users;
      }
    }
    for (int node = 0; node < count; ++node) {
      if (waiting_users_[node] == 0) make_ready(node);
    }
    while (!whole_.empty() || !partial_.empty()) {
      std::vector<int>& candidates = whole_.empty() ? partial_ : whole_;
      const int group = candidates.back();
      candidates.pop_back();
      place(group);
    }
  }

  /// `kNone` for a node with no predicate.
  std::vector<int> cluster_of;
  int cluster_count = 0;

 private:
  /// Connected nodes of one predicate, or one node that has none.
  struct Group {
    int outside_users = 0;
    std::vector<int> ready;
  };

  void make_ready(int node) {
    const int group = sets_.find(node);
    groups_[group].ready.push_back(node);
    (groups_[group].outside_users == 0 ? whole_ : partial_).push_back(group);
  }

  /// Makes a cluster of as much of the group as has had all its users placed.
  void place(int group) {
    std::vector<int>& ready = groups_[group].ready;
    if (ready.empty()) return;
    const int cluster = predicates_[group] == kNone ? kNone : cluster_count++;
    while (!ready.empty()) {
      const int node = ready.back();
      ready.pop_back();
      cluster_of[node] = cluster;
      for (const int source : sources_[node]) {
        const int other = sets_.find(source);
        if (other != group && --groups_[other].outside_users == 0) whole_.push_back(other);
        if (--waiting_users_[source] == 0) make_ready(source);
      }
    }
  }

  const std::vector<int>& predicates_;
  const std::vector<std::vector<int>>& sources_;
  DisjointSets sets_;
  std::vector<Group> groups_;
  std::vector<int> waiting_users_;
  /// Groups that can be placed in one piece, and those of which only some nodes can.
  std::vector<int> whole_;
  std::vector<int> partial_;
};

/// Distinct values in order of arrival.
class ValueList {
 public:
  void add(Value value) {
    if (seen_.insert(value).second) values_.push_back(value);
  }
  const std::vector<Value>& values() const { return values_; }

 private:
  std::vector<Value> values_;
  std::set<Value> seen_;
};

/// What becomes one `kBranchOp` node.
struct Cluster {
  int predicate = kNone;
  std::vector<Node*> nodes;
  ValueList inputs;
  ValueList outputs;
};

/// Nodes whose guards agree in their first `depth` literals, which are known to hold.
class Level {
 public:
  /// `side` is the value of the last of those literals.
  Level(const GuardedGraph& guarded, std::vector<Node*> nodes, size_t depth, bool side)
      : guarded_(guarded), nodes_(std::move(nodes)), depth_(depth), side_(side) {
    for (const Node* node : nodes_) positions_.emplace(node, static_cast<int>(positions_.size()));
  }

  /// The outputs of the nodes `elsewhere`, which lie on the other side, are left out.
  Subgraph build(const Region& region, const std::vector<Node*>& elsewhere) const {
    Excerpt excerpt(region.graph->name, region.inputs);
    for (const Node* node : elsewhere) {
      for (int index = 0; index < node->output_count(); ++index) excerpt.map(node->output(index), {});
    }
    for (const Node* node : nodes_) {
      if (predicate_of(*node) != kNone) continue;
      if (is_settled_join(*node)) {
        excerpt.copy_as_forward(*node, needed_values(*node));
      } else {
        excerpt.copy(*node);
      }
    }
    for (const Cluster& cluster : clusters(region.outputs)) add_branch(excerpt, cluster);
    return excerpt.finish(region.outputs, region.targets);
  }

 private:
  /// A join on the predicate that led to this level.
  bool is_settled_join(const Node& node) const { return guarded_.guard(node).size() < depth_; }

  /// The next predicate that decides whether the node runs or what it gives.
  int predicate_of(const Node& node) const {
    const Guard& guard = guarded_.guard(node);
    if (guard.size() > depth_) return guard[depth_].predicate;
    return guard.size() == depth_ ? guarded_.join_predicate(node) : kNone;
  }

  std::vector<Value> needed_values(const Node& node) const {
    if (is_settled_join(node)) return {node.input(side_ ? 1 : 0)};
    std::vector<Value> values = node.inputs();
    const Guard& guard = guarded_.guard(node);
    for (size_t index = depth_; index < guard.size(); ++index)
      values.push_back(guarded_.predicate(guard[index].predicate));
    return values;
  }

  int position_of(const Node* node) const {
    const auto found = positions_.find(node);
    return found == positions_.end() ? kNone : found->second;
  }

  std::vector<Cluster> clusters(const std::vector<Value>& outputs) const {
    std::vector<int> predicates;
    std::vector<std::vector<int>> sources;
    for (const Node* node : nodes_) {
      predicates.push_back(predicate_of(*node));
      std::vector<int>& before = sources.emplace_back();
      for (const Value value : needed_values(*node)) before.push_back(position_of(value.node));
      for (const Node* awaited : node->control_inputs()) before.push_back(position_of(awaited));
      std::erase(before, kNone);
    }
    const Clustering clustering(predicates, sources);
    const auto cluster_of = [&](const Node* node) {
      const int position = position_of(node);
      return position == kNone ? kNone : clustering.cluster_of[position];
    };

    std::vector<Cluster> all(clustering.cluster_count);
    const auto pass = [&](Value value, int user) {
      const int maker = cluster_of(value.node);
      if (!value || maker == user) return;
      if (maker != kNone) all[maker].outputs.add(value);
      if (user != kNone) all[user].inputs.add(value);
    };
    for (Node* node : nodes_) {
      const int cluster = cluster_of(node);
      for (const Value value : needed_values(*node)) pass(value, cluster);
      if (cluster == kNone) continue;
      all[cluster].predicate = predicate_of(*node);
      all[cluster].nodes.push_back(node);
    }
    for (const Value output : outputs) pass(output, kNone);
    return all;
  }

  Subgraph build_side(const Cluster& cluster, bool side) const {
    std::vector<Node*> here;
    std::vector<Node*> elsewhere;
    for (Node* node : cluster.nodes) {
      const Guard& guard = guarded_.guard(*node);
      (guard.size() == depth_ || guard[depth_].value == side ? here : elsewhere).push_back(node);
    }
    const Region region{guarded_.region().graph, cluster.inputs.values(), cluster.outputs.values(), here};
    return Level(guarded_, here, depth_ + 1, side).build(region, elsewhere);
  }

  void add_branch(Excerpt& excerpt, const Cluster& cluster) const {
    std::vector<Value> inputs{guarded_.predicate(cluster.predicate)};
    std::ranges::copy(cluster.inputs.values(), std::back_inserter(inputs));
    std::vector<Node*> awaited;
    for (const Node* node : cluster.nodes)
      std::ranges::copy(node->control_inputs(), std::back_inserter(awaited));
    const std::vector<Value>& outputs = cluster.outputs.values();
    Node& branch =
        excerpt.add(cluster.nodes.back()->name, kBranchOp, inputs, awaited, static_cast<int>(outputs.size()),
                    {{"then", build_side(cluster, true)}, {"else", build_side(cluster, false)}});
    for (const Node* node : cluster.nodes) excerpt.map(*node, branch);
    for (int index = 0; index < branch.output_count(); ++index)
      excerpt.map(outputs[index], branch.output(index));
  }

  const GuardedGraph& guarded_;
  std::vector<Node*> nodes_;
  size_t depth_;
  bool side_;
  std::unordered_map<const Node*, int> positions_;
};

}  // namespace

Region structure_branches(const Region& region) {
  const auto is_branching = [](const Node* node) { return is_switch(*node) || is_op(*node, "Merge"); };
  if (std::ranges::none_of(region.nodes(), is_branching)) return region;
  const GuardedGraph guarded(region);
  return Region::whole(Level(guarded, guarded.region().nodes(), 0, false).build(guarded.region(), {}));
}

}  // namespace weir::tensorflow
