#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "ops/builder.h"
#include "runtime/planner.h"

namespace weir {

/// A plan, and the arguments that it was made for.
struct Specialization {
  /// For each argument, its type and, if the plan depends on that, its value.
  std::vector<ValueType> key;
  Plan plan;
  /// Whether every dimension in `key` is known.
  bool is_exact = true;

  /// Of the arguments from `first` on.
  bool accepts(std::span<const Tensor> arguments, size_t first = 0) const;
};

/// Traces a function into a core graph, with nothing rewritten. An argument whose type has a constant is
/// passed as that constant, and one with no element type as a null `Expr`.
std::shared_ptr<Graph> trace(const Tracer& tracer, std::span<const ValueType> arguments,
                             uint64_t specializable = 0);

/// A traced function and a bounded cache of its plans. Safe on any thread.
///
/// It specialises on its arguments' shapes, and on the values of small integer ones that decide a shape or a
/// branch. What keeps changing is then left open, and sized at run time.
class Function {
 public:
  struct Options {
    /// The last so many results take the place of the last arguments.
    int state_count = 0;
    /// The tracer may ask for any dimension or value.
    bool needs_static_shapes = false;
    /// Only the values that the tracer cannot do without are specialised on.
    bool ignores_wishes = false;
  };

  Function(Tracer tracer, std::shared_ptr<Compiler> compiler, Options options)
      : tracer_(std::move(tracer)), compiler_(std::move(compiler)), options_(options) {}

  std::shared_ptr<const Specialization> specialize(std::span<const Tensor> inputs,
                                                   std::span<const Tensor> state = {});
  /// Specialises and runs, in memory of its own.
  Tensors call(Tensors arguments);

  /// Rewrites and plans a graph whose last inputs and outputs are the state.
  Plan plan(Graph& graph) const;

  const Tracer& tracer() const { return tracer_; }
  const std::shared_ptr<Compiler>& compiler() const { return compiler_; }
  int state_count() const { return options_.state_count; }

 private:
  std::vector<ValueType> choose_key(const Tensors& arguments);
  std::shared_ptr<const Specialization> compile(const Tensors& arguments);
  void note_growth(const Plan& plan);

  Tracer tracer_;
  std::shared_ptr<Compiler> compiler_;
  Options options_;

  std::mutex mutex_;
  std::vector<std::shared_ptr<const Specialization>> plans_;
  /// A bit for each argument whose value plans depend on, and for each whose value changed too often for
  /// that.
  uint64_t keyed_by_value_ = 0;
  uint64_t changes_often_ = 0;
  /// For each state, unknown where a step has been seen to change its size.
  std::vector<Shape> steady_state_shapes_;
  bool state_grows_ = false;
  int compilations_ = 0;
};

}  // namespace weir
