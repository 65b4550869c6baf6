#include "runtime/planner.h"

#include <algorithm>
#include <limits>

#include "base/check.h"
#include "ops/control.h"
#include "ops/execute.h"
#include "ops/movement.h"
#include "ops/scan.h"
#include "runtime/general_calls.h"
#include "runtime/plan_writer.h"
#include "runtime/thread_pool.h"

namespace weir {
namespace {

/// Part of a value that has not been put together yet.
struct Part {
  View from;
  Layout to;
};

/// Where a value is: in a box, in a view, or in parts that are copied together only if a kernel needs that.
struct Location {
  int box = -1;
  View view;
  std::vector<Part> parts;
  /// Whether the parts may have been laid out for another shape, and so need not be boxes of this one.
  bool is_reshaped = false;
  /// A dense copy of `view`, once some kernel has asked for one.
  View dense;
  /// The position of the last node that reads the value.
  int last_reader = -1;
};

bool overlap(const std::vector<Part>& parts, const ValueType& whole) {
  int64_t covered = 0;
  for (const Part& part : parts) covered += part.to.shape.product();
  return covered > whole.shape.dims().product();
}

/// For layouts of one shape.
bool lie_alike(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.offset == b.offset;
}

class Planner {
 public:
  Planner(const Graph& graph, const std::shared_ptr<Compiler>& compiler, const Carried& carried)
      : graph_(graph), compiler_(compiler), carried_(carried), locations_(graph.id_limit()) {}

  Plan run() {
    const std::vector<Node*> order = needed_nodes(graph_);
    for (const Node* node : graph_.nodes()) locations_[node->id()].resize(node->output_count());
    for (int position = 0; position < std::ssize(order); ++position) {
      for (const Value input : order[position]->inputs()) at(input).last_reader = position;
    }
    for (const Value output : graph_.outputs()) at(output).last_reader = std::numeric_limits<int>::max();

    for (const Value input : graph_.inputs()) add_input(input);
    for (const Node* node : order) {
      try {
        add_node(*node);
      } catch (const Error& error) {
        throw error.within(format("node '{}'", node->name));
      }
      ++position_;
    }
    plan_.outputs.resize(graph_.outputs().size());
    for (int index = 0; index < std::ssize(plan_.outputs); ++index) add_output(index);
    writer_.finish(compiler_->packs);
    return std::move(plan_);
  }

 private:
  Location& at(Value value) { return locations_[value.node->id()][value.index]; }

  void note_obstacle(std::string obstacle) {
    if (plan_.real_time_obstacle.empty()) plan_.real_time_obstacle = std::move(obstacle);
  }

  int add_box(Value value) { return at(value).box = plan_.box_count++; }

  void add_input(Value input) {
    const auto index = static_cast<int>(plan_.inputs.size());
    Plan::Port& port = plan_.inputs.emplace_back(Plan::Port{input.type().without_value()});
    if (port.is_planned()) {
      at(input).view = writer_.input(index, port.type);
    } else {
      port.box = add_box(input);
    }
  }

  void add_node(const Node& node) {
    const Primitive& primitive = *node.primitive;
    if (&primitive == &prim::kParameter) return;
    if (&primitive == &prim::kConstant) {
      at(node.output()).view = writer_.constant(node.type().constant);
    } else if (&primitive == &prim::kAbsent) {
      add_box(node.output());
    } else if (!has_fixed_kernel(node)) {
      add_general_call(node);
    } else if (primitive.view != nullptr) {
      add_view(node);
    } else if (primitive.pieces != nullptr) {
      add_parts(node);
    } else {
      add_kernel_call(node);
    }
  }

  static bool has_fixed_kernel(const Node& node) {
    const Primitive& primitive = *node.primitive;
    if (primitive.view == nullptr && primitive.pieces == nullptr && primitive.bind == nullptr) return false;
    for (int index = 0; index < node.input_count(); ++index) {
      const ValueType& type = node.input(index).type();
      if (!type.is_plannable() || (reads_value_of(primitive, index) && !type.constant)) return false;
    }
    for (int index = 0; index < node.output_count(); ++index) {
      if (!node.type(index).is_plannable()) return false;
    }
    return true;
  }

  /// Puts the value together, if it is still in parts.
  const View& view_of(Value value) {
    Location& location = at(value);
    if (location.view) return location.view;
    location.view = writer_.temporary(value.type().dtype, value.type().shape.dims());
    const bool overlaps = overlap(location.parts, value.type());
    for (const Part& part : std::exchange(location.parts, {})) {
      const View place{location.view.buffer, location.view.dtype, part.to};
      if (overlaps || !writer_.try_embed(part.from, place))
        writer_.add_copy(part.from, place, value.node->name);
    }
    return location.view;
  }

  View copy_of(const View& view, const std::string& node) {
    View copy = writer_.temporary(view.dtype, view.layout.shape);
    writer_.add_copy(view, copy, node);
    return copy;
  }

  View dense_view_of(Value value) {
    const View& view = view_of(value);
    if (view.layout.is_dense())
      return {
          view.buffer, view.dtype, {view.layout.shape, dense_strides(view.layout.shape), view.layout.offset}};
    Location& location = at(value);
    if (!location.dense) location.dense = copy_of(view, value.node->name);
    return location.dense;
  }

  /// The operands of a node with a fixed kernel, as its binding sees them.
  struct Operands {
    std::vector<View> views;
    Tensors inputs;
    Tensors outputs;
    uint64_t constants = 0;
  };

  /// With `leaves_parts`, an input that only this node reads is not put together, and has a null view.
  Operands operands_of(const Node& node, bool leaves_parts = false) {
    Operands operands;
    for (int index = 0; index < node.input_count(); ++index) {
      const Value input = node.input(index);
      if (leaves_parts && !at(input).view && input.uses().size() == 1) {
        operands.inputs.push_back(Tensor::wrap(input.type().dtype, input.type().shape.dims(), nullptr));
        operands.views.emplace_back();
        continue;
      }
      View view = view_of(node.input(index));
      if (view.layout.is_dense() ||
          !reads_in_place(*node.primitive, node.attributes, index, view.dtype, view.layout)) {
        view = dense_view_of(node.input(index));
      }
      if (index < 64 && writer_.is_constant(view)) operands.constants |= uint64_t{1} << index;
      operands.inputs.push_back(writer_.describe(view));
      operands.views.push_back(view);
    }
    for (int index = 0; index < node.output_count(); ++index) {
      operands.outputs.push_back(
          Tensor::wrap(node.type(index).dtype, node.type(index).shape.dims(), nullptr));
    }
    return operands;
  }

  Binding bind(const Node& node, const Operands& operands) const {
    return {operands.inputs,    operands.outputs,  node.attributes,
            operands.constants, &compiler_->packs, compiler_->workers->count()};
  }

  void add_view(const Node& node) {
    const Value input = node.input(0);
    if (node.primitive == &prim::kReshape && !at(input).view && input.uses().size() == 1) {
      // Parts are placed by their offsets in a dense result, which a reshape does not change.
      at(node.output()).parts = std::move(at(input).parts);
      at(node.output()).is_reshaped = true;
      return;
    }
    Operands operands = operands_of(node);
    View view = operands.views[0];
    std::optional<Layout> layout = node.primitive->view(bind(node, operands));
    if (!layout) {
      view = dense_view_of(input);
      operands.inputs[0] = writer_.describe(view);
      layout = node.primitive->view(bind(node, operands));
    }
    if (!layout) fail(ErrorCode::Internal, "{} gives no view of a dense input", node.op);
    layout->offset += view.layout.offset;
    at(node.output()).view = {view.buffer, view.dtype, *layout};
  }

  /// Passes on the parts of an input that is itself still in parts, if `piece` places the whole of it.
  bool adopt_parts(Value input, const Piece& piece, Location& result) {
    const Layout whole = Layout::dense(input.type().shape.dims());
    const auto is_box = [&](const Part& part) {
      return part.to.strides == whole.strides && !at(input).is_reshaped;
    };
    if (at(input).view || piece.from != whole ||
        !(piece.to.is_dense() || std::ranges::all_of(at(input).parts, is_box))) {
      return false;
    }
    for (Part part : at(input).parts) {
      if (!piece.to.is_dense()) {
        Dims corner = whole.shape;
        for (int axis = 0; axis < corner.size(); ++axis)
          corner[axis] = part.to.offset / whole.strides[axis] % corner[axis];
        part.to = {part.to.shape, piece.to.strides, offset_of(corner, piece.to.strides)};
      }
      part.to.offset += piece.to.offset;
      result.parts.push_back(part);
    }
    result.is_reshaped |= at(input).is_reshaped;
    return true;
  }

  void add_parts(const Node& node) {
    const Operands operands = operands_of(node, true);
    for (const Piece& piece : node.primitive->pieces(bind(node, operands))) {
      if (adopt_parts(node.input(piece.input), piece, at(node.output()))) continue;
      View from =
          operands.views[piece.input] ? operands.views[piece.input] : view_of(node.input(piece.input));
      from.layout = {piece.from.shape, piece.from.strides, from.layout.offset + piece.from.offset};
      if (!piece.to.shape.contains(0)) at(node.output()).parts.push_back({from, piece.to});
    }
  }

  static std::string shapes_of(const Node& node) {
    std::string text;
    for (const Value input : node.inputs()) text += to_string(input.type().shape) + " ";
    return text + "-> " + (node.output_count() > 0 ? to_string(node.type().shape) : "");
  }

  void add_kernel_call(const Node& node) {
    Operands operands = operands_of(node);
    std::vector<View> outputs;
    for (const Tensor& output : operands.outputs) {
      outputs.push_back(writer_.temporary(output.dtype(), output.shape()));
      at(node.output(static_cast<int>(outputs.size()) - 1)).view = outputs.back();
    }
    if (std::ranges::all_of(operands.outputs, [](const Tensor& output) { return output.size() == 0; }))
      return;
    Binding binding = bind(node, operands);
    Kernel kernel = node.primitive->bind(binding);
    for (int index = 0; index < node.input_count(); ++index) {
      if (binding.is_constant(index))
        plan_.weight_bytes += static_cast<int64_t>(operands.inputs[index].byte_size());
      if (binding.is_consumed(index)) operands.views[index] = {};
    }
    writer_.add_call({std::move(kernel)}, {node.name, node.primitive->name, shapes_of(node), binding.flops},
                     operands.views, outputs, binding.scratch_bytes());
  }

  /// The input that output `index` takes the place of, or a negative number.
  int replaced_input(int index) const {
    const int carried = index - carried_.first_output;
    return carried < 0 || carried >= carried_.count ? -1 : carried_.first_input + carried;
  }

  bool appends_to_state(const Node& node) const {
    if (!carried_.is_whole_step || node.primitive != &prim::kConcat || !is_numeric(node.type().dtype))
      return false;
    if (node.type().is_plannable() || node.input(0).type().is_plannable()) return false;
    return std::ranges::any_of(node.output().uses(), [&](const Use& use) {
      const int input = graph_.is_output(use) ? replaced_input(use.index) : -1;
      return input >= 0 && graph_.inputs()[input] == node.input(0);
    });
  }

  void add_general_call(const Node& node) {
    const bool is_control = node.attributes.has("body") || node.primitive == &prim::kIf;
    Slots slots;
    std::vector<View> inputs(node.input_count());
    for (int index = 0; index < node.input_count(); ++index) {
      const Value input = node.input(index);
      Slot& slot = slots.inputs.emplace_back(Slot{at(input).box});
      if (slot.box >= 0) {
        const auto later_inputs = std::span(node.inputs()).subspan(index + 1);
        slot.is_last_use = at(input).last_reader == position_ && std::ranges::count(later_inputs, input) == 0;
        continue;
      }
      const View view = is_control ? dense_view_of(input) : view_of(input);
      slot.form = writer_.describe(view);
      slot.is_constant = writer_.is_constant(view);
      if (!slot.is_constant) inputs[index] = view;
    }
    std::vector<View> outputs(node.output_count());
    for (int index = 0; index < node.output_count(); ++index) {
      const ValueType& type = node.type(index);
      Slot& slot = slots.outputs.emplace_back();
      if (type.is_plannable()) {
        at(node.output(index)).view = outputs[index] = writer_.temporary(type.dtype, type.shape.dims());
        slot.form = writer_.describe(outputs[index]);
      } else {
        slot.box = add_box(node.output(index));
      }
    }
    GeneralCall call = make_general_call(node, std::move(slots));
    note_obstacle(std::move(call.real_time_obstacle));
    if (plan_.box_count > 0)
      note_obstacle(format("node '{}' has a value whose shape is not fixed", node.name));
    const std::string_view kernel = appends_to_state(node) ? "append" : node.primitive->name;
    writer_.add_call({{}, std::move(call.run)}, {node.name, kernel, shapes_of(node)}, inputs, outputs,
                     call.scratch_bytes);
  }

  GeneralCall make_general_call(const Node& node, Slots slots) const {
    if (node.primitive == &prim::kIf) return if_call(node, std::move(slots), compiler_);
    if (node.primitive == &prim::kWhile) return while_call(node, std::move(slots), compiler_);
    if (node.primitive == &prim::kScan) return scan_call(node, std::move(slots), compiler_);
    if (node.primitive == &prim::kDeferred) return deferred_call(node, std::move(slots), compiler_);
    if (appends_to_state(node)) return append_call(node, std::move(slots));
    return boxed_call(node, std::move(slots), compiler_);
  }

  void add_output(int index) {
    const Value value = graph_.outputs()[index];
    Plan::Port& port = plan_.outputs[index];
    port.type = value.type();
    port.box = at(value).box;
    if (!port.is_planned()) {
      port.is_repeated = std::ranges::any_of(
          value.uses(), [&](const Use& use) { return graph_.is_output(use) && use.index > index; });
      note_obstacle(format("the result of node '{}' is {}", value.node->name, port.type));
      return;
    }
    std::vector<Part> parts = at(value).parts;
    if (at(value).view) parts = {{at(value).view, Layout::dense(port.type.shape.dims())}};
    const int replaced = replaced_input(index);
    if (replaced < 0 && carried_.is_whole_step && at(value).view)
      writer_.offer_direct_output(index, at(value).view);
    const bool is_in_place = replaced >= 0 && same_type(plan_.inputs[replaced].type, port.type);
    const bool overlaps = overlap(parts, port.type);
    for (const Part& part : parts) {
      const int source = writer_.input_index(part.from);
      // Only what an earlier part has not overwritten is still there.
      if (is_in_place && source == replaced && lie_alike(part.from.layout, part.to) &&
          (!overlaps || port.deliveries.empty())) {
        port.base_input = replaced;
        continue;
      }
      // Deliveries may overwrite inputs, so they read none.
      writer_.add_delivery(index, source >= 0 ? copy_of(part.from, value.node->name) : part.from, part.to);
    }
  }

  const Graph& graph_;
  const std::shared_ptr<Compiler>& compiler_;
  Carried carried_;
  Plan plan_;
  PlanWriter writer_{plan_};
  /// By node id, then output.
  std::vector<std::vector<Location>> locations_;
  int position_ = 0;
};

}  // namespace

Compiler::Compiler(int threads, std::vector<std::string> disabled_rewrites)
    : disabled_rewrites(std::move(disabled_rewrites)), workers(make_workers(threads)) {}

Plan make_plan(const Graph& graph, const std::shared_ptr<Compiler>& compiler, const Carried& carried) {
  return Planner(graph, compiler, carried).run();
}

}  // namespace weir
