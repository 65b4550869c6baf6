#include "cli/stream_group.h"

#include "cli/values.h"

namespace weir::cli {

StreamGroup::StreamGroup(std::vector<Stream> streams, std::span<const std::vector<Tensor>> steps)
    : streams_(std::move(streams)), steps_(steps.begin(), steps.end()) {
  const Model& model = streams_.front().model();
  outputs_.resize(model.outputs().size());
  for (Stream& stream : streams_) pointers_.push_back(&stream);
  for (std::vector<Tensor>& inputs : steps_) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      // An integer scalar, such as a sample rate, is a setting that all streams share.
      const bool is_shared = is_integer(inputs[i].dtype()) && model.inputs()[i].shape == Shape::scalar();
      if (!is_shared) inputs[i] = repeated(inputs[i], std::ssize(streams_)).clone();
    }
  }
}

void StreamGroup::step(size_t index) {
  for (const auto& error : streams_.front().model().step_many(pointers_, steps_[index], outputs_)) {
    if (error) throw Error(*error);
  }
}

}  // namespace weir::cli
