#include "api/graphs/picture.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"

namespace weir {
namespace {

constexpr size_t kMaxOpenedNodes = 200'000;
constexpr size_t kMaxLabelBytes = 40;
constexpr size_t kMaxScopeDepth = 16;

/// Text as part of a quoted label. Long text keeps its end, and bytes that might not be text are replaced.
std::string escaped(std::string_view text) {
  std::string label = text.size() > kMaxLabelBytes ? "..." : "";
  for (const char c : text.substr(text.size() - std::min(text.size(), kMaxLabelBytes))) {
    if (c == '"' || c == '\\') label += '\\';
    if (c == '&') {
      label += "&amp;";
    } else {
      label += c >= ' ' && c <= '~' ? c : '?';
    }
  }
  return label;
}

/// One thing in the picture, before scopes fold.
struct Item {
  enum class Kind : uint8_t { Port, State, Op };

  Kind kind;
  std::string name;
  std::string detail;
};

/// A name scope, or at the leaves one op.
struct Group {
  std::string name;
  std::map<std::string, Group> children;
  std::vector<int> items;
};

class Painter {
 public:
  explicit Painter(const Interface& interface) : interface_(interface) {
    for (const Variable* variable : interface.state_variables) {
      if (!variable->is_hidden)
        states_[variable] = add(Item::Kind::State, {variable->id, variable->dtype, variable->shape});
    }
    std::vector<int> arguments;
    for (const Endpoint& input : interface.inputs) arguments.push_back(add(Item::Kind::Port, input.port));
    for (const Interface::Pair& pair : interface.pairs)
      arguments.push_back(add(Item::Kind::State, pair.input.port));
    const std::vector<int> results = walk(*interface.step, arguments, "", 0);
    size_t next = 0;
    for (const Endpoint& output : interface.outputs)
      connect(results[next++], add(Item::Kind::Port, output.port));
    for (size_t i = 0; i < interface.pairs.size(); ++i)
      connect(results[next++], arguments[interface.inputs.size() + i]);
  }

  std::string paint(int max_boxes) {
    std::string text =
        "digraph weir {\n  graph [fontname=\"sans-serif\", ranksep=0.3, nodesep=0.3, bgcolor=white];\n"
        "  node [fontname=\"sans-serif\", fontsize=11, shape=box, style=\"rounded,filled\", "
        "color=\"#64748b\"];\n"
        "  edge [color=\"#64748b\", arrowsize=0.7];\n";
    std::vector<int> box_of(items_.size());
    const auto box = [&](int id, const std::string& title, const std::string& detail,
                         std::string_view style) {
      text += format("  n{} [label=\"{}\\n{}\", {}];\n", id, escaped(title), escaped(detail), style);
    };
    Group root;
    for (int id = 0; id < std::ssize(items_); ++id) {
      const Item& item = items_[box_of[id] = id];
      if (item.kind == Item::Kind::Op) {
        file_under(root, id);
      } else {
        box(id, item.name, item.detail,
            item.kind == Item::Kind::Port
                ? "style=filled, fillcolor=\"#dcfce7\""
                : "shape=cylinder, style=filled, color=\"#c2410c\", fillcolor=\"#ffedd5\"");
      }
    }
    for (const Group& group : unfold(root, std::max(max_boxes, 1))) {
      const int first = group.items[0];
      for (const int id : group.items) box_of[id] = first;
      if (group.items.size() == 1) {
        box(first, items_[first].detail, items_[first].name, "fillcolor=\"#f1f5f9\"");
      } else {
        box(first, group.name, format("{} ops", group.items.size()),
            "shape=folder, style=filled, fillcolor=\"#dbeafe\"");
      }
    }
    std::set<std::pair<int, int>> drawn;
    for (const auto& [from, to] : edges_) {
      if (box_of[from] == box_of[to] || !drawn.emplace(box_of[from], box_of[to]).second) continue;
      const bool is_write = items_[to].kind == Item::Kind::State;
      const bool is_state = is_write || items_[from].kind == Item::Kind::State;
      text += format(
          "  n{} -> n{}{};\n", box_of[from], box_of[to],
          is_state ? format(" [style=dashed, color=\"#c2410c\"{}]", is_write ? ", constraint=false" : "")
                   : "");
    }
    return text + "}\n";
  }

 private:
  /// Stands for a constant or a weight, which is not drawn.
  static constexpr int kNothing = -1;

  int add(Item item) {
    items_.push_back(std::move(item));
    return static_cast<int>(items_.size()) - 1;
  }
  int add(Item::Kind kind, const Port& port) {
    const std::string type = port.dtype == DType::Unknown ? "" : to_string(port.dtype);
    return add({kind, port.name, type + (port.shape.has_rank() ? to_string(port.shape) : "")});
  }
  void connect(int from, int to) {
    if (from != kNothing) edges_.emplace_back(from, to);
  }
  bool is_state(int item) const { return item != kNothing && items_[item].kind == Item::Kind::State; }

  /// The body of a plain call, or null.
  Subgraph callee(const Node& node, const Op* op) const {
    if (op == nullptr || op->def->role != OpRole::Calls || items_.size() > kMaxOpenedNodes) return nullptr;
    if (!op->def->name().ends_with("Call")) return nullptr;
    const Attribute* function = node.attributes.find(node.attributes.has("f") ? "f" : "function");
    const Subgraph body =
        function != nullptr ? interface_.file->function(function->as<FunctionName>()) : nullptr;
    return body && std::ssize(body->inputs()) == node.input_count() ? body : nullptr;
  }

  /// Takes and gives the item that each value comes from.
  std::vector<int> walk(const Schedule& schedule, const std::vector<int>& arguments, const std::string& scope,
                        int depth) {
    std::map<Value, int> sources;
    for (size_t i = 0; i < arguments.size(); ++i) sources[schedule.region.inputs[i]] = arguments[i];
    const auto sources_of = [&](const std::vector<Value>& values) {
      std::vector<int> found;
      found.reserve(values.size());
      for (const Value value : values) found.push_back(sources.contains(value) ? sources[value] : kNothing);
      return found;
    };
    for (const auto& [node, op] : schedule.steps) {
      check(++visits_ <= 20 * kMaxOpenedNodes, "the graph is too large to draw");
      const std::string name = scope + (node->name.empty() ? node->op : node->name);
      std::vector<int> outputs;
      if (const Subgraph body = depth < kMaxCallDepth ? callee(*node, op) : nullptr) {
        const bool is_wrapper = node->name.find("PartitionedCall") != std::string::npos;
        const std::string inner = is_wrapper ? name.substr(0, name.rfind('/') + 1) : name + "/";
        outputs = walk(interface_.source->schedule(body), sources_of(node->inputs()), inner, depth + 1);
      } else {
        outputs.assign(node->output_count(), add_op(*node, op, name, sources_of(node->inputs())));
      }
      for (int index = 0; index < std::min<int64_t>(node->output_count(), std::ssize(outputs)); ++index)
        sources.try_emplace(node->output(index), outputs[index]);
    }
    return sources_of(schedule.region.outputs);
  }

  int add_op(const Node& node, const Op* op, const std::string& name, std::vector<int> inputs) {
    const OpRole role = op != nullptr ? op->def->role : OpRole::Plain;
    const auto own = states_.find(node.variable.get());
    if (own != states_.end() && role != OpRole::Writes) return own->second;
    const bool passes_on = node.op == "Identity" || node.op == "Result" || node.op == "ReadVariableOp" ||
                           node.op == "read_variable";
    if (passes_on && inputs.size() == 1) return inputs[0];
    std::erase(inputs, kNothing);
    if (inputs.empty() && own == states_.end()) return kNothing;
    const bool assigns = node.op.ends_with("Assign") || node.op == "AssignVariableOp" || node.op == "assign";
    if (assigns && (own != states_.end() || is_state(inputs[0]))) {
      const int state = own != states_.end() ? own->second : inputs[0];
      if (!inputs.empty() && inputs.back() != state) connect(inputs.back(), state);
      return state;
    }
    const int item = add({Item::Kind::Op, name, node.op.substr(node.op.starts_with('_') ? 1 : 0)});
    for (const int input : inputs) connect(input, item);
    if (role == OpRole::Writes && !inputs.empty() && is_state(inputs[0])) connect(item, inputs[0]);
    return item;
  }

  void file_under(Group& root, int id) const {
    const std::string& name = items_[id].name;
    Group* group = &root;
    size_t start = 0;
    for (size_t depth = 0; depth < kMaxScopeDepth; ++depth) {
      const size_t slash = name.find('/', start + 1);
      if (slash == std::string::npos) break;
      group->items.push_back(id);
      group = &group->children[name.substr(start, slash - start)];
      group->name = name.substr(0, slash);
      start = slash + 1;
    }
    group->items.push_back(id);
    group->children[format("/{}", id)].items = {id};
  }

  /// Whole levels unfold, so that like scopes look alike.
  std::vector<Group> unfold(const Group& root, size_t max_boxes) const {
    std::vector<const Group*> level{&root};
    for (size_t depth = 0; depth <= kMaxScopeDepth; ++depth) {
      std::vector<const Group*> next;
      for (const Group* group : level) {
        if (group->children.empty() && !group->items.empty()) next.push_back(group);
        for (const auto& [name, child] : group->children) next.push_back(&child);
      }
      if (next.size() > max_boxes && level.size() > 1) break;
      level = std::move(next);
    }
    // Where scopes leave too many, as in a file that has none, those that run one after another share a box.
    std::ranges::sort(level, {}, [](const Group* group) { return group->items[0]; });
    const size_t share = (level.size() + max_boxes - 1) / max_boxes;
    std::vector<Group> boxes;
    for (size_t i = 0; i < level.size(); ++i) {
      if (i % share == 0) boxes.push_back({level[i]->name});
      Group& box = boxes.back();
      box.items.insert(box.items.end(), level[i]->items.begin(), level[i]->items.end());
      if (i % share > 0)
        box.name = items_[box.items.front()].detail + " to " + items_[box.items.back()].detail;
    }
    return boxes;
  }

  const Interface& interface_;
  std::vector<Item> items_;
  std::vector<std::pair<int, int>> edges_;
  std::map<const Variable*, int> states_;
  size_t visits_ = 0;
};

}  // namespace

std::string draw(const Interface& interface, int max_boxes) { return Painter(interface).paint(max_boxes); }

}  // namespace weir
