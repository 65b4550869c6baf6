#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/plan.h"

namespace weir {

/// Elements of one buffer of a plan that is being written.
struct View {
  int buffer = -1;
  DType dtype = DType::Unknown;
  Layout layout;

  explicit operator bool() const { return buffer >= 0; }
};

/// Collects calls over abstract buffers, then gives the buffers places so that those which are never needed
/// at the same time share memory.
class PlanWriter {
 public:
  explicit PlanWriter(Plan& plan) : plan_(plan) {}

  View temporary(DType dtype, const Dims& shape);
  View input(int index, const ValueType& type);
  View constant(const Tensor& value);

  /// The view as a tensor. It has data only if it is of a constant.
  Tensor describe(const View& view) const;
  bool is_constant(const View& view) const { return view && buffers_[view.buffer].constant; }
  /// Negative unless the view is of an input.
  int input_index(const View& view) const { return buffers_[view.buffer].input; }

  /// Moves the whole buffer of `part` into that of `place`, so that it need not be copied there. Returns
  /// false if the two do not lie alike, or if `part` is less than a temporary that is still free to move.
  bool try_embed(const View& part, const View& place);

  /// A null view stands for an operand that has no address.
  void add_call(Plan::Call call, Plan::CallInfo info, std::span<const View> inputs,
                std::span<const View> outputs, int64_t scratch_bytes);
  void add_copy(const View& from, const View& to, const std::string& node);
  void add_delivery(int output, const View& from, const Layout& to);
  /// Lets a run compute the output in the caller's memory, if `whole` is all of a large temporary.
  void offer_direct_output(int output, const View& whole);

  /// Resolves all addresses. Constants are shared through `packs` with the model's other plans.
  void finish(PackCache& packs);

 private:
  struct Buffer {
    int64_t bytes = 0;
    Tensor constant;
    int input = -1;
    /// The buffer that this one is part of, if any.
    int parent = -1;
    /// In the parent, or in the arena.
    int64_t offset = 0;
    /// Its own base, if it is a direct output.
    int base = -1;
    int first_call = -1;
    int last_call = -1;
  };

  int add_buffer(Buffer buffer);
  bool is_free_to_move(const View& view) const;
  /// Until `finish`, an address's base is a buffer.
  static Address address_of(const View& view);
  Address in_outermost_buffer(Address address) const;
  /// Returns the size of the arena.
  int64_t place_temporaries();

  Plan& plan_;
  std::vector<int> direct_buffers_;
  std::vector<Buffer> buffers_;
};

}  // namespace weir
