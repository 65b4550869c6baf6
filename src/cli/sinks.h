#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cli/feeds.h"
#include "weir/model.h"

namespace weir::cli {

/// Where the results of `weir run` go.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Takes outputs stacked along steps and then, if there are several, along channels.
  virtual void write(const TensorMap& outputs) = 0;
  /// No file appears or changes before this.
  virtual void commit() {}
  /// For how many samples the steps must go on after the audio has ended.
  virtual int64_t tail() const { return 0; }
};

/// Chooses by the extension. An empty path prints.
std::unique_ptr<Sink> open_sink(const std::string& path, const Model& model, const Feeds& feeds);

}  // namespace weir::cli
