#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "ops/expr.h"

namespace weir {

/// Builds a function of its inputs from core ops. It may be called any number of times.
using Tracer = std::function<Exprs(Builder&, const Exprs& inputs)>;

/// The bit of `ValueType::sources` for whatever no input's value decides, such as a loop counter.
inline constexpr uint64_t kOpaqueSource = uint64_t{1} << 63;

/// Asks whoever is tracing to start again with the values of these inputs as constants.
struct Respecialize : std::exception {
  explicit Respecialize(uint64_t inputs) : inputs(inputs) {}
  uint64_t inputs;
};

/// Adds core ops to a graph. It infers each result's type, folds constants, simplifies, and shares equal
/// nodes, so lowering with known shapes is also specialisation. It turns mutable cells into plain values.
class Builder {
 public:
  explicit Builder(Graph& graph);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// Adds an input to the graph.
  Expr parameter(const ValueType& type);
  /// Marks the graph's outputs and effects.
  void finish(const Exprs& outputs);
  /// Removes the nodes that no output or effect needs.
  void remove_unused();

  Exprs apply_all(const Primitive& primitive, const Exprs& inputs, const Attributes& attributes = {});
  /// For a primitive with one result.
  Expr apply(const Primitive& primitive, const Exprs& inputs, const Attributes& attributes = {}) {
    return apply_all(primitive, inputs, attributes)[0];
  }
  /// Builds a core graph's nodes again, here, on other inputs. Returns its outputs.
  Exprs replay(const Graph& graph, const Exprs& inputs);
  /// The same for part of a graph. `build` may give each node's outputs in place of the next function.
  Exprs replay(const Region& region, const Exprs& inputs,
               const std::function<Exprs(const Node&, Exprs)>& build = {});
  Exprs replay(const Node& node, const Exprs& inputs);

  /// While set, no loop is unrolled. It is offered the body and the inputs of each `prim::kWhile`, and gives
  /// values to stand for its results, or none.
  std::function<Exprs(const Subgraph& body, const Exprs& inputs)> replace_loop;

  Expr constant(const Tensor& value);
  /// A scalar of any numeric type.
  Expr scalar(double value, DType dtype);
  /// An int64 scalar.
  Expr index(int64_t value);
  /// An int64 vector.
  Expr ints(std::span<const int64_t> values);
  Expr ints(std::initializer_list<int64_t> values) { return ints(std::span(values.begin(), values.size())); }

  /// The name that new nodes carry into errors and profiles.
  std::string origin;

  /// Says that a better graph could be built if `value` were a constant. Throws `Respecialize` if it
  /// depends only on inputs that are in `specializable_inputs`, a bit each.
  void wish_known(Expr value) const;
  uint64_t specializable_inputs = 0;

  // Cells are variables, tables, TensorArrays and stacks. A handle is a constant that names one; it may pass
  // through calls, loops and branches. Reads and writes happen in the order in which they are made here.

  /// `name` appears in errors, as in "variable 'w'". With a null `initial` the cell has no value yet.
  Expr new_cell(std::string name, Expr initial);
  /// The same cell as a `Reference` or as a `Handle`.
  Expr retype_handle(Expr handle, DType dtype);
  /// Null if the cell has no value.
  Expr peek(Expr handle);
  /// Refuses, by name, a cell that has no value.
  Expr read(Expr handle);
  /// A null `value` leaves the cell with none.
  void write(Expr handle, Expr value);
  /// Counts from 0 in order of creation, for tables of facts about cells.
  int64_t cell_id(Expr handle) const;
  const std::string& cell_name(Expr handle) const;

  /// A point in the history of writes and effects, which `roll_back` returns to.
  struct Checkpoint {
    size_t writes;
    size_t effects;
    size_t cells;
  };
  Checkpoint checkpoint() const;
  void roll_back(const Checkpoint& point);
  /// Handles of the cells that existed at `point` and have been written since.
  Exprs cells_written_since(const Checkpoint& point);

  /// While it lives, nodes go to a new graph, the body of a branch or a loop. Outer values that they use
  /// become further inputs of that graph.
  class Scope {
   public:
    explicit Scope(Builder& builder);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    struct Body {
      std::shared_ptr<Graph> graph;
      /// The outer values for the inputs that follow those made by `parameter`.
      Exprs captures;
    };
    /// Lets go of the graph for the moment, so that nodes go where they went before.
    void suspend();
    void resume();
    Body finish(const Exprs& outputs);

   private:
    friend class Builder;
    struct State;
    Builder& builder_;
    std::unique_ptr<State> state_;
  };

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A scalar constant with the element type of `model`.
inline Expr like(Expr model, double value) { return model.builder().scalar(value, model.dtype()); }

}  // namespace weir
