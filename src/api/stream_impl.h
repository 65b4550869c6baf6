#pragma once

#include <memory>
#include <span>
#include <vector>

#include "api/model_impl.h"

namespace weir {

class Stream::Impl {
 public:
  explicit Impl(Model of);

  static std::vector<Impl*> of(std::span<Stream* const> streams);
  Impl clone() const;

  Model::Impl& shared() const { return *model.impl_; }

  /// The plan for these inputs and the present state, whose shapes are settled by then.
  const std::shared_ptr<const Specialization>& prepare(std::span<const Tensor> inputs);
  void step(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::span<double> call_seconds = {});
  /// Copies `value` into a variable, in place if it fits.
  void assign(size_t index, const Tensor& value);
  void reset();
  void reset(size_t index);

  Model model;
  Tensors state;
  /// Which pairs are still as they started, and so take their shapes from the next inputs. Empty for none.
  std::vector<bool> is_unsettled;

 private:
  void settle(std::span<const Tensor> inputs);

  std::shared_ptr<const Start> start_;
  std::shared_ptr<const Specialization> last_used_;
};

}  // namespace weir
