#include "transform/survey.h"

#include <algorithm>

#include "base/check.h"

namespace weir {
namespace {

/// What a handle may name: variables, or whatever the caller passes for some of a function's inputs.
struct Origins {
  std::set<const Variable*> variables;
  std::set<int> inputs;

  void add(const Origins& more) {
    variables.insert(more.variables.begin(), more.variables.end());
    inputs.insert(more.inputs.begin(), more.inputs.end());
  }
};

/// What a caller needs to know of a function.
struct Summary {
  int input_count = 0;
  std::set<int> written_inputs;
  std::vector<Origins> outputs;
};

class Surveyor {
 public:
  explicit Surveyor(Source& source) : source_(source) {}

  Survey run(const Schedule& schedule) {
    summarize(schedule, 0);
    return std::move(survey_);
  }

 private:
  using OriginTable = std::map<Value, Origins>;

  const Summary& summarize(const Schedule& schedule, int depth) {
    const auto [entry, is_new] = summaries_.try_emplace(&schedule);
    Summary& summary = entry->second;
    if (!is_new) return summary;
    if (depth > kMaxCallDepth)
      fail(ErrorCode::ResourceExhausted, "calls nest more than {} deep", kMaxCallDepth);

    OriginTable origins;
    for (const Value input : schedule.region.inputs) origins[input].inputs.insert(summary.input_count++);
    Origins written;
    for (const auto& [node, op] : schedule.steps) {
      record(*node, op);
      try {
        for (const Subgraph& body : bodies_of(*node, op)) {
          follow_call(*node, summarize(source_.schedule(body), depth + 1), origins, written);
        }
      } catch (const Error& error) {
        throw error.within(to_string(*node));
      }
      if (op != nullptr) follow_handles(*node, *op, origins, written);
    }
    survey_.written.insert(written.variables.begin(), written.variables.end());
    summary.written_inputs = std::move(written.inputs);
    for (const Value output : schedule.region.outputs) summary.outputs.push_back(origins[output]);
    return summary;
  }

  void record(const Node& node, const Op* op) {
    ++survey_.ops[node.op];
    if (node.variable && seen_variables_.insert(node.variable.get()).second) {
      survey_.variables.push_back(node.variable);
    }
    if (op == nullptr) {
      survey_.unsupported.emplace(
          node.version > 0 ? format("{} in opset {}", node.op, node.version) : node.op, node.name);
      return;
    }
    for (const auto& [name, value] : node.attributes) {
      const auto& known = op->signature.attributes;
      if (!name.starts_with('_') &&
          std::ranges::none_of(known, [&](const auto& entry) { return entry.first == name; })) {
        survey_.unsupported.emplace(format("{} with attribute '{}'", node.op, name), node.name);
      }
      if (value.kind() != Attribute::Kind::Tensor) continue;
      const auto tensor = value.as<Tensor>();
      const bool is_constant = name == "value" && node.input_count() == 0 && node.output_count() == 1;
      if (is_constant && is_float(tensor.dtype()) && tensor.rank() > 0)
        survey_.constant_weights.emplace_back(&node, tensor);
      survey_.constant_elements += tensor.size();
      survey_.constant_bytes += static_cast<int64_t>(tensor.byte_size());
    }
  }

  std::vector<Subgraph> bodies_of(const Node& node, const Op* op) const {
    std::vector<Subgraph> bodies;
    if (op == nullptr || op->def->role != OpRole::Calls) return bodies;
    const auto collect = [&](const Attribute& value) {
      if (value.kind() == Attribute::Kind::Graph) bodies.push_back(value.as<Subgraph>());
      if (value.kind() == Attribute::Kind::Function)
        bodies.push_back(source_.dialect().function(value.as<FunctionName>()));
    };
    for (const auto& [name, value] : node.attributes) {
      // Hints such as the function that computes a gradient never run.
      if (name.starts_with('_')) continue;
      collect(value);
      if (value.kind() == Attribute::Kind::List)
        std::ranges::for_each(value.as<std::vector<Attribute>>(), collect);
    }
    return bodies;
  }

  static void add_origins(Origins& to, const OriginTable& origins, Value value) {
    if (const auto found = origins.find(value); found != origins.end()) to.add(found->second);
  }

  static void follow_call(const Node& node, const Summary& callee, OriginTable& origins, Origins& written) {
    const int first = node.input_count() - callee.input_count;
    const auto add_passed = [&](Origins& to, const std::set<int>& inputs) {
      for (const int input : inputs) {
        if (first + input >= 0) add_origins(to, origins, node.input(first + input));
      }
    };
    add_passed(written, callee.written_inputs);
    for (int index = 0; index < std::min<int64_t>(node.output_count(), std::ssize(callee.outputs)); ++index) {
      Origins& output = origins[node.output(index)];
      output.add({callee.outputs[index].variables});
      add_passed(output, callee.outputs[index].inputs);
    }
  }

  static void follow_handles(const Node& node, const Op& op, OriginTable& origins, Origins& written) {
    const OpRole role = op.def->role;
    if (role == OpRole::Writes) {
      if (node.variable) written.variables.insert(node.variable.get());
      for (int index = 0; index < node.input_count() && !node.variable; ++index) {
        const OpArgument* argument = op.signature.locate(op.signature.inputs, node, index).first;
        const bool is_target =
            index == 0 || (argument != nullptr && (argument->is_reference || argument->type == "handle"));
        if (is_target) add_origins(written, origins, node.input(index));
      }
    }
    for (int index = 0; index < node.output_count(); ++index) {
      Origins output;
      if (node.variable) {
        output.variables.insert(node.variable.get());
      } else if (role == OpRole::Forwards && node.input_count() == node.output_count() &&
                 op.signature.inputs.size() == 1) {
        add_origins(output, origins, node.input(index));
      } else if (role == OpRole::Forwards) {
        for (const Value input : node.inputs()) add_origins(output, origins, input);
      } else if (role == OpRole::Writes) {
        add_origins(output, origins, node.input(0));
      }
      if (!output.variables.empty() || !output.inputs.empty()) origins[node.output(index)].add(output);
    }
  }

  Source& source_;
  Survey survey_;
  std::map<const Schedule*, Summary> summaries_;
  std::set<const Variable*> seen_variables_;
};

}  // namespace

void Survey::require_support() const {
  if (unsupported.empty()) return;
  std::string list;
  for (const auto& [op, node] : unsupported) list += format("\n  {} (node '{}')", op, node);
  fail(ErrorCode::Unimplemented, "the model needs ops that Weir does not support:{}", list);
}

Survey survey(Source& source, const Schedule& schedule) { return Surveyor(source).run(schedule); }

}  // namespace weir
