#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/layout.h"
#include "base/workers.h"
#include "graph/attribute.h"
#include "graph/value_type.h"
#include "ops/expr.h"

namespace weir {

using Tensors = std::vector<Tensor>;

/// What a shape rule sees. It runs when a node is built, and again on concrete types for each step in
/// which shapes were not known ahead. It refuses whatever the kernel could not take.
class Inference {
 public:
  Inference(std::span<const ValueType* const> inputs, const Attributes& attributes)
      : inputs_(inputs), attributes_(attributes) {}

  const Attributes& attributes() const { return attributes_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  const ValueType& input(int index) const { return *inputs_[index]; }
  DType dtype(int index) const { return input(index).dtype; }
  /// The dimensions, perhaps `kUnknownDim`. Throws `NotYetKnown` if the rank is unknown.
  const Dims& dims(int index) const;
  /// The entries of an integer scalar or vector, perhaps `kUnknownInt`. Throws `NotYetKnown` if their
  /// number is unknown. The input must be among the primitive's `value_inputs`.
  std::vector<int64_t> ints(int index) const;
  /// The element type of inputs `first` and on. Refuses a mixture.
  DType common_dtype(int first = 0) const;

  /// Declares the next result.
  void result(DType dtype, const Shape& shape) { results.push_back({dtype, shape}); }
  std::vector<ValueType> results;

 private:
  std::span<const ValueType* const> inputs_;
  const Attributes& attributes_;
};

/// The size of a dimension that must be both `a` and `b`, either perhaps unknown. `what` names it in an
/// error.
int64_t match_dims(int64_t a, int64_t b, std::string_view what);
/// By NumPy's rule, with unknown ranks and dimensions. Throws if the shapes cannot broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// A kernel's working memory, reserved by `Binding::scratch`.
struct Scratch {
  int64_t offset = 0;
};

/// The memory of one kernel call. Outputs overlap no input.
struct Buffers {
  /// The inputs, then the outputs.
  void* const* operands;
  int input_count;
  std::byte* scratch_base;
  const Workers& workers;

  template <class T = void>
  const T* in(int index) const {
    return static_cast<const T*>(operands[index]);
  }
  template <class T = void>
  T* out(int index = 0) const {
    return static_cast<T*>(operands[input_count + index]);
  }
  template <class T>
  T* scratch(Scratch place) const {
    return reinterpret_cast<T*>(scratch_base + place.offset);
  }
};

/// Runs on many threads at once, so it changes nothing but its outputs and scratch. It neither allocates
/// nor locks. It may throw `Error` on bad data, such as an index out of range.
using Kernel = std::function<void(const Buffers&)>;

/// Writes an input, given by its first element, in the order that a kernel wants.
using Packer = std::function<void(const void* source, void* packed)>;

/// An input in a kernel's own order: packed once if it is a constant, else into scratch at each call.
struct Packed {
  std::shared_ptr<const void> constant;
  Packer packer;
  int input = 0;
  Scratch place;

  template <class T>
  const T* get(const Buffers& buffers) const {
    if (constant) return static_cast<const T*>(constant.get());
    packer(buffers.in(input), buffers.scratch<T>(place));
    return buffers.scratch<T>(place);
  }
};

class PackCache;
class Batching;
class Backward;

/// What a primitive sees when it chooses a kernel: operands with concrete shapes and strides. With fixed
/// shapes that happens once; otherwise at each step, so it should be cheap.
class Binding {
 public:
  /// `constant_inputs` has a bit for each input that keeps its value from step to step.
  Binding(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const Attributes& attributes,
          uint64_t constant_inputs, PackCache* packs, int threads)
      : inputs_(inputs),
        outputs_(outputs),
        attributes_(attributes),
        constant_inputs_(constant_inputs),
        packs_(packs),
        threads_(threads) {}

  const Attributes& attributes() const { return attributes_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  /// Its data may be read only if `is_constant(index)` or it is among the primitive's `value_inputs`.
  const Tensor& input(int index) const { return inputs_[index]; }
  /// The type, shape and strides only. No kernel is bound if all outputs are empty.
  const Tensor& output(int index = 0) const { return outputs_[index]; }
  Layout layout(int index) const { return {input(index).shape(), input(index).strides()}; }
  bool is_constant(int index) const { return index < 64 && (constant_inputs_ >> index & 1) != 0; }
  /// `Buffers::workers.count()` of every call.
  int threads() const { return threads_; }

  /// Aligned memory with unspecified contents, for the length of one call.
  Scratch scratch(int64_t bytes);
  /// Gives the kernel an input in its own order, and from then on only in that order. Plans share packed
  /// constants: `tag` must tell apart all ways of packing one tensor.
  Packed pack(int index, std::string_view tag, int64_t bytes, Packer packer);

  /// The arithmetic in one call, for profiles.
  double flops = 0;

  int64_t scratch_bytes() const { return scratch_bytes_; }
  /// Whether the kernel has no use for the input's own memory.
  bool is_consumed(int index) const { return index < 64 && (consumed_inputs_ >> index & 1) != 0; }

 private:
  std::span<const Tensor> inputs_;
  std::span<const Tensor> outputs_;
  const Attributes& attributes_;
  uint64_t constant_inputs_;
  uint64_t consumed_inputs_ = 0;
  PackCache* packs_;
  int threads_;
  int64_t scratch_bytes_ = 0;
};

/// Part of a result that is a copy of part of an input. Both layouts have one shape.
struct Piece {
  int input = 0;
  Layout from;
  Layout to;
};

/// A primitive that is about to be added to a graph, with what its shape rule said.
struct Application {
  Builder& builder;
  const Exprs& inputs;
  const Attributes& attributes;
  /// `simplify` may refine these.
  std::vector<ValueType>& results;
};

/// Whether a kernel takes operand `index` in this layout, which is not dense.
using LayoutRule = bool (*)(const Attributes&, int index, DType dtype, const Layout& layout);
bool any_layout(const Attributes& attributes, int index, DType dtype, const Layout& layout);

/// One core op. It computes in exactly one of four ways: `view`, `pieces`, `bind` or `evaluate`.
/// The first three serve strings too if they only move elements, by `element_size`.
struct Primitive {
  std::string_view name;
  void (*infer)(Inference&) = nullptr;
  /// Values equal to the results, bit for bit, or none. Runs as the node is built, after constant folding.
  Exprs (*simplify)(const Application&) = nullptr;

  /// The result as a view of input 0. If there is none, the input is made dense and the rule asked again.
  std::optional<Layout> (*view)(const Binding&) = nullptr;
  /// The result as copies from inputs of any layout. A later piece overwrites an earlier one.
  std::vector<Piece> (*pieces)(const Binding&) = nullptr;
  /// A kernel that fills outputs whose shapes `infer` gives.
  Kernel (*bind)(Binding&) = nullptr;
  /// For results whose shape depends on data, and for strings and lists. It allocates them itself. The
  /// inputs are dense; it may move from them, and may change one in place if that `is_unique()`.
  Tensors (*evaluate)(std::span<Tensor> inputs, const Attributes&) = nullptr;

  /// Null if `bind` takes dense operands only.
  LayoutRule reads = nullptr;
  LayoutRule writes = nullptr;
  /// A bit for each input whose value, not just its shape, `infer` or the binding looks at.
  uint32_t value_inputs = 0;
  /// Each result element depends on the matching element of each broadcast input, and on nothing else.
  bool is_elementwise = false;
  /// The builder widens half-precision inputs to f32, and narrows f32 results back.
  bool computes_in_f32 = false;
  /// Runs in order, and is never folded, merged or dropped.
  bool is_effect = false;
  /// Takes inputs whose element type is not known ahead.
  bool takes_unknown_types = false;

  /// The op on a batch of examples, or nothing. Without it, or if it gives nothing, they run one at a time.
  /// Element-wise primitives need none.
  Exprs (*batch)(const Batching&) = nullptr;
  /// Without it, a gradient that reaches the op is an error.
  Exprs (*gradient)(const Backward&) = nullptr;
};

}  // namespace weir
