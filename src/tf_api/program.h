#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "base/function_ref.h"
#include "runtime/function.h"
#include "tf_api/tensor.h"
#include "transform/survey.h"

namespace weir::tf_api {

/// What the runs of one session or eager context share.
class Store {
 public:
  /// `config` is a ConfigProto, of which the number of threads within an op counts.
  explicit Store(std::string_view config);

  /// Variables with one id are one variable.
  Slot slot(const std::shared_ptr<Variable>& variable);

  const std::shared_ptr<Compiler> compiler;
  /// Runs that write take turns, and those that only read go together.
  std::shared_mutex turns;
  /// Counts the runs that have written. Guarded by `turns`.
  uint64_t version = 0;

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Slot> slots_;
};

/// One region, ready to run on a store from any thread.
class Program {
 public:
  /// With `packs_weights`, a variable that the region only reads is a constant until it is seen to change.
  /// `given` holds the slots that are not to be looked up in the store. `constants` stand for the
  /// region's last inputs.
  Program(std::shared_ptr<Source> source, const Region& region, Store& store, bool packs_weights,
          const std::vector<Slot>& given = {}, Tensors constants = {});

  /// Variables change only if the run succeeds.
  std::vector<TF_Tensor> run(Tensors inputs);

 private:
  struct Compiled {
    /// For each variable, its value if it is a constant here, else null.
    Tensors weights;
    std::unique_ptr<Function> function;
  };

  std::shared_ptr<const Compiled> current();
  Exprs trace(Builder& builder, const Exprs& arguments, const Tensors& weights);
  Tensors execute(Tensors arguments);

  std::shared_ptr<Source> source_;
  const Schedule& schedule_;
  Survey needs_;
  Store& store_;
  bool packs_weights_;
  Tensors constants_;
  std::vector<Slot> slots_;
  /// Positions in `slots_`.
  std::vector<size_t> written_;
  /// Such an output is computed as the position of its variable.
  std::vector<std::atomic<bool>> is_resource_;

  std::mutex mutex_;
  std::shared_ptr<const Compiled> compiled_;
  uint64_t seen_version_ = 0;
};

}  // namespace weir::tf_api
