#include "transform/frame_loop.h"

#include <algorithm>

#include "ops/list.h"
#include "ops/primitive.h"
#include "ops/scan.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

/// What a value in a loop's body depends on, a bit for each.
enum Dependence : uint8_t { kOuterValues = 1, kCounters = 2, kCarriedData = 4 };

/// A place where the body takes the current frame of a sequence.
struct Read {
  const Node* node;
  Expr sequence;
  int axis = 0;
};

/// What becomes of one carried value.
enum class Role : uint8_t {
  Counter,       ///< Its values are known ahead, and serve only to find frames and to end the loop.
  State,         ///< It passes something on from frame to frame.
  Latest,        ///< Each trip overwrites it unread.
  LatestInList,  ///< The same, as one item of a list.
  LatestAsRow,   ///< The same, as the only row of a tensor.
  Listed,        ///< A list of an item for each frame.
  Scattered,     ///< A tensor of a row for each frame.
  Concatenated,  ///< A tensor that grows by each frame's item.
};

struct Slot {
  Role role = Role::State;
  Expr initial;
  Value current;
  Value next;
  /// For the roles after `State`.
  Value item;
  /// For a `Counter`.
  Tensor last_value;
};

bool is_made_by(Value value, const Primitive& primitive) { return value.node->primitive == &primitive; }

class LoopReader {
 public:
  LoopReader(const Subgraph& body, const Exprs& inputs)
      : builder_(inputs[0].builder()), body_(body), outer_(inputs.sub(1)), nodes_(needed_nodes(*body)) {
    for (size_t index = 0; index + 1 < body->outputs().size(); ++index) {
      slots_.push_back(
          {.initial = outer_[index], .current = body->inputs()[index], .next = body->outputs()[1 + index]});
    }
    find_counters();
    find_reads();
    check(inputs[0].is_all(1) && follows_counters(body->outputs()[0]),
          "how often it runs depends on data, not just on the length of the sequence");
    for (Slot& slot : slots_) {
      if (slot.role != Role::Counter) find_role(slot);
    }
    follow_trips();
    keep_counters_that_data_needs();
  }

  Exprs rebuild() const {
    Exprs initial;
    Region region{body_, body_->inputs(), {}, body_->effects()};
    for (const Slot& slot : slots_) {
      if (slot.role != Role::State) continue;
      initial.push_back(slot.initial);
      region.outputs.push_back(slot.next);
    }
    for (const Slot& slot : slots_) {
      if (slot.item) region.outputs.push_back(slot.item);
    }
    Exprs sequences;
    for (const Read& read : reads_) {
      sequences.push_back(ops::move_axis(read.sequence, read.axis, 0));
      region.inputs.push_back(read.node->output());
    }
    const auto trip = [&](const Exprs& state, const Exprs& frames) {
      return builder_.replay(region, old_arguments(state, frames));
    };
    return results_from(ops::counted_loop(builder_.index(length_), initial, sequences, trip), initial.size());
  }

 private:
  int dependence(Value value) const { return dependence_[value.node->id()]; }
  bool follows_counters(Value value) const { return (dependence(value) & ~kCounters) == 0; }

  /// Starts from every constant scalar, and drops those whose next value needs anything else.
  void find_counters() {
    for (Slot& slot : slots_) {
      const bool is_scalar = slot.initial.is_constant() && is_numeric(slot.initial.dtype()) &&
                             slot.initial.constant().size() == 1;
      if (is_scalar) slot.role = Role::Counter;
    }
    for (bool has_changed = true; has_changed;) {
      dependence_.assign(body_->id_limit(), 0);
      for (const Value input : body_->inputs()) dependence_[input.node->id()] = kOuterValues;
      for (const Slot& slot : slots_) {
        dependence_[slot.current.node->id()] = slot.role == Role::Counter ? kCounters : kCarriedData;
      }
      for (const Node* node : nodes_) {
        for (const Value input : node->inputs()) dependence_[node->id()] |= dependence(input);
      }
      has_changed = false;
      for (Slot& slot : slots_) {
        if (slot.role != Role::Counter || follows_counters(slot.next)) continue;
        slot.role = Role::State;
        has_changed = true;
      }
    }
  }

  void find_reads() {
    for (const Node* node : nodes_) {
      const bool gathers = node->primitive == &prim::kGather && node->attributes.get<int>("batch_dims") == 0;
      if (!gathers && node->primitive != &prim::kSlice) continue;
      const int places = dependence(node->input(1)) | (gathers ? 0 : dependence(node->input(2)));
      if (places != kCounters || (dependence(node->input(0)) & ~kOuterValues) != 0) continue;
      const Expr sequence = builder_.replay({body_, body_->inputs(), {node->input(0)}}, outer_)[0];
      check(sequence.shape().is_static(), "it reads a sequence whose shape {} depends on data",
            sequence.shape());
      reads_.push_back({node, sequence, gathers ? node->attributes.get<int>("axis") : 0});
    }
    check(std::ranges::any_of(reads_, [](const Read& read) { return !read.sequence.is_constant(); }),
          "it does not go through a sequence frame by frame");
  }

  void find_role(Slot& slot) const {
    if (slot.current.uses().empty()) {
      slot.role = Role::Latest;
      slot.item = slot.next;
      return;
    }
    const Node& write = *slot.next.node;
    Value target = write.input(0);
    // Where a tensor stands for a list, each trip may first broadcast it to the shape of the items.
    if (is_made_by(slot.next, prim::kScatterNd) && is_made_by(target, prim::kBroadcast) &&
        target.uses().size() == 1) {
      target = target.node->input(0);
    }
    if (target != slot.current || slot.next.uses().size() != 1) return;
    const Value place = write.input(1);
    const bool is_unread = slot.current.uses().size() == 1;
    if (is_made_by(slot.next, prim::kListSet)) {
      const bool appends = is_made_by(place, prim::kListLength) && place.node->input(0) == slot.current &&
                           slot.current.uses().size() == 2 && place.uses().size() == 1;
      if (appends && ops::list_length(slot.initial).is_all(0)) slot.role = Role::Listed;
      if (is_unread && follows_counters(place)) {
        slot.role = place.type().constant ? Role::LatestInList : Role::Listed;
      }
    } else if (is_made_by(slot.next, prim::kScatterNd) && is_unread && write.type().shape.is_static()) {
      if (write.attributes.object<ops::Combine>("combine") != ops::Combine::Replace) return;
      if (dependence(place) == kCounters) slot.role = Role::Scattered;
      const Tensor& row = place.type().constant;
      if (row && row.size() == 1 && write.type().shape[0] == 1) slot.role = Role::LatestAsRow;
    } else if (is_made_by(slot.next, prim::kConcat) && is_unread && write.input_count() == 2) {
      if (slot.initial.is_constant() && slot.initial.constant().size() == 0) slot.role = Role::Concatenated;
    }
    if (slot.role != Role::State) slot.item = write.inputs().back();
  }

  /// Works out every trip's counters, to see that trip `t` touches frame `t` and that all frames get a trip.
  void follow_trips() {
    Region region{body_, {}, {body_->outputs()[0]}};
    Tensors counters;
    for (const Slot& slot : slots_) {
      if (slot.role != Role::Counter) continue;
      region.inputs.push_back(slot.current);
      region.outputs.push_back(slot.next);
      counters.push_back(slot.initial.constant());
    }
    for (const Read& read : reads_) {
      region.outputs.insert(region.outputs.end(), read.node->inputs().begin() + 1, read.node->inputs().end());
    }
    for (const Slot& slot : slots_) {
      const bool is_placed = slot.role == Role::Listed || slot.role == Role::Scattered;
      if (is_placed && follows_counters(slot.next.node->input(1))) {
        region.outputs.push_back(slot.next.node->input(1));
      }
    }

    for (bool goes_on = true; goes_on; ++length_) {
      const Tensors values = evaluate(region, counters);
      goes_on = values[0].to_ints()[0] != 0;
      std::copy_n(values.begin() + 1, counters.size(), counters.begin());
      check_places(std::span(values).subspan(1 + counters.size()));
    }
    for (const Read& read : reads_) {
      check(read.sequence.dim(read.axis) == length_, "it stops after {} of {} frames", length_,
            read.sequence.dim(read.axis));
    }
    auto last_value = counters.begin();
    for (Slot& slot : slots_) {
      if (slot.role == Role::Counter) slot.last_value = *last_value++;
    }
  }

  static Tensors evaluate(const Region& region, const Tensors& arguments) {
    Graph graph;
    Builder builder(graph);
    Exprs constants;
    for (const Tensor& argument : arguments) constants.push_back(builder.constant(argument));
    Tensors values;
    for (const Expr& result : builder.replay(region, constants)) {
      check(result.is_constant(), "the frames that it takes cannot be told ahead");
      values.push_back(result.constant());
    }
    return values;
  }

  /// `places` are those of each read, then those of each write, in the trip that `length_` has reached.
  void check_places(std::span<const Tensor> places) {
    const std::vector<int64_t> frame{length_};
    auto place = places.begin();
    for (Read& read : reads_) {
      const std::vector<int64_t> first = place++->to_ints();
      const bool is_slice = read.node->primitive == &prim::kSlice;
      const bool takes_frame = is_slice ? slices_frame(read, first, place++->to_ints()) : first == frame;
      const int64_t size = read.sequence.dim(read.axis);
      check(takes_frame || length_ > 0 || std::ranges::count(first, size - 1) == 0,
            "it runs backward in time, as a backward or bidirectional layer does");
      check(takes_frame && length_ < size, "it does not take the frames one by one, in order");
    }
    check(std::all_of(place, places.end(), [&](const Tensor& written) { return written.to_ints() == frame; }),
          "it does not write its results one by one, in order");
  }

  /// The first trip tells which axis is time.
  bool slices_frame(Read& read, const std::vector<int64_t>& begin, const std::vector<int64_t>& end) const {
    const Dims& dims = read.sequence.dims();
    for (int axis = 0; axis < dims.size() && length_ == 0; ++axis) {
      if (end[axis] == 1 && (end[read.axis] != 1 || dims[axis] > 1)) read.axis = axis;
    }
    for (int axis = 0; axis < dims.size(); ++axis) {
      const bool fits = axis == read.axis ? begin[axis] == length_ && end[axis] == length_ + 1
                                          : begin[axis] == 0 && end[axis] >= dims[axis];
      if (!fits) return false;
    }
    return read.node->attributes.get<Dims>("steps") == Dims::filled(dims.size(), 1);
  }

  /// Such a counter goes on from chunk to chunk, while frames are found by their place in the chunk.
  void keep_counters_that_data_needs() {
    for (bool has_changed = true; has_changed;) {
      Region region{body_, {}, {}, body_->effects()};
      for (const Read& read : reads_) region.inputs.push_back(read.node->output());
      for (const Slot& slot : slots_) {
        if (slot.role != Role::Counter) region.outputs.push_back(slot.item ? slot.item : slot.next);
      }
      const std::vector<Node*> needed = region.nodes();
      has_changed = false;
      for (Slot& slot : slots_) {
        if (slot.role != Role::Counter || std::ranges::count(needed, slot.current.node) == 0) continue;
        slot.role = Role::State;
        has_changed = true;
      }
    }
  }

  /// What stands for the old body's inputs, and then for its reads.
  Exprs old_arguments(const Exprs& state, const Exprs& frames) const {
    Exprs arguments = outer_;
    auto next_state = state.begin();
    for (size_t index = 0; index < slots_.size(); ++index) {
      if (slots_[index].role == Role::State) arguments[index] = *next_state++;
    }
    for (size_t index = 0; index < reads_.size(); ++index) {
      const Read& read = reads_[index];
      const bool gathers = read.node->primitive == &prim::kGather;
      arguments.push_back(gathers ? ops::reshape(frames[index], read.node->type().shape.dims())
                                  : ops::expand_dims(frames[index], {read.axis}));
    }
    return arguments;
  }

  Exprs results_from(const Exprs& loop, size_t state_count) const {
    size_t next_state = 0;
    size_t next_item = state_count;
    Exprs results;
    for (const Slot& slot : slots_) {
      if (slot.role == Role::Counter) {
        results.push_back(builder_.constant(slot.last_value));
      } else {
        results.push_back(slot.role == Role::State ? loop[next_state++] : collected(slot, loop[next_item++]));
      }
    }
    return results;
  }

  Expr collected(const Slot& slot, Expr items) const {
    const Node& write = *slot.next.node;
    switch (slot.role) {
      case Role::Listed: {
        const Expr reserved = ops::list_length(slot.initial);
        check(reserved.is_constant() && reserved.to_int() <= length_, "it fills only part of a list");
        return ops::list_unstack(items);
      }
      case Role::Scattered:
        check(write.type().shape[0] == length_, "it fills only part of a tensor");
        return ops::reshape(items, write.type().shape.dims());
      case Role::Concatenated: {
        const int axis = write.attributes.get<int>("axis");
        return ops::merge_axes(ops::move_axis(items, 0, axis), axis, axis + 2);
      }
      case Role::LatestAsRow:
        return ops::reshape(ops::take(items, 0, -1), write.type().shape.dims());
      case Role::LatestInList:
        return ops::list_set(slot.initial, builder_.constant(write.input(1).type().constant),
                             ops::take(items, 0, -1), write.attributes.get<bool>("grows"));
      default:
        return ops::take(items, 0, -1);
    }
  }

  Builder& builder_;
  Subgraph body_;
  /// For each input of the body, its value outside or before the loop.
  Exprs outer_;
  std::vector<Node*> nodes_;
  /// By node id.
  std::vector<int> dependence_;
  std::vector<Slot> slots_;
  std::vector<Read> reads_;
  int64_t length_ = 0;
};

}  // namespace

Exprs as_frame_loop(const Subgraph& body, const Exprs& inputs) {
  try {
    return LoopReader(body, inputs).rebuild();
  } catch (const NotYetKnown&) {
    fail("the shapes of its values change from frame to frame, or depend on data");
  }
}

}  // namespace weir
