#include "runtime/plan_writer.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/memory.h"
#include "ops/pack_cache.h"

namespace weir {
namespace {

/// Hands out ranges of an arena that grows at its end. The lowest free range that fits is reused, which
/// keeps a small model's temporaries in few cache lines.
class RangeAllocator {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    auto range = std::ranges::find_if(free_, [&](const auto& entry) {
      return entry.second >= bytes || entry.first + entry.second == size_;
    });
    if (range == free_.end()) return std::exchange(size_, checked_add(size_, bytes));
    const auto [offset, available] = *range;
    free_.erase(range);
    if (available > bytes) free_.emplace(offset + bytes, available - bytes);
    size_ = std::max(size_, checked_add(offset, bytes));
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto next = free_.find(offset + bytes); next != free_.end()) {
      bytes += next->second;
      free_.erase(next);
    }
    const auto after = free_.lower_bound(offset);
    if (after != free_.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
      std::prev(after)->second += bytes;
    } else {
      free_.emplace(offset, bytes);
    }
  }

 private:
  std::map<int64_t, int64_t> free_;
  int64_t size_ = 0;
};

int64_t bytes_of(DType dtype, int64_t elements) {
  return checked_multiply(elements, static_cast<int64_t>(element_size(dtype)));
}

}  // namespace

int PlanWriter::add_buffer(Buffer buffer) {
  buffers_.push_back(std::move(buffer));
  return static_cast<int>(buffers_.size()) - 1;
}

View PlanWriter::temporary(DType dtype, const Dims& shape) {
  const int64_t bytes = bytes_of(dtype, shape.product());
  if (bytes > kMaxTensorBytes) {
    fail(ErrorCode::ResourceExhausted, "{}{} is larger than the limit of {} bytes", dtype, shape,
         kMaxTensorBytes);
  }
  return {add_buffer({.bytes = bytes}), dtype, Layout::dense(shape)};
}

View PlanWriter::input(int index, const ValueType& type) {
  return {add_buffer({.input = index}), type.dtype, Layout::dense(type.shape.dims())};
}

View PlanWriter::constant(const Tensor& value) {
  return {add_buffer({.constant = value}), value.dtype(), Layout::dense(value.shape())};
}

Tensor PlanWriter::describe(const View& view) const {
  const Layout& layout = view.layout;
  if (is_constant(view))
    return buffers_[view.buffer].constant.view(layout.shape, layout.strides, layout.offset);
  return Tensor::wrap(view.dtype, layout.shape, nullptr).view(layout.shape, layout.strides);
}

bool PlanWriter::is_free_to_move(const View& view) const {
  const Buffer& buffer = buffers_[view.buffer];
  const bool is_whole =
      buffer.bytes == bytes_of(view.dtype, view.layout.shape.product()) && view.layout.is_dense();
  return is_whole && !buffer.constant && buffer.input < 0 && buffer.parent < 0 && buffer.base < 0;
}

void PlanWriter::offer_direct_output(int output, const View& whole) {
  constexpr int64_t kWorthwhileBytes = 8192;
  Buffer& buffer = buffers_[whole.buffer];
  if (!is_free_to_move(whole) || buffer.bytes < kWorthwhileBytes) return;
  buffer.base = Address::kFirstInput + static_cast<int>(plan_.inputs.size() + direct_buffers_.size());
  plan_.outputs[output].direct_base = buffer.base;
  direct_buffers_.push_back(whole.buffer);
}

bool PlanWriter::try_embed(const View& part, const View& place) {
  if (!is_free_to_move(part) || !place.layout.is_dense()) return false;
  Buffer& buffer = buffers_[part.buffer];
  buffer.parent = place.buffer;
  buffer.offset = address_of(place).offset;
  return true;
}

Address PlanWriter::address_of(const View& view) {
  return {view.buffer, bytes_of(view.dtype, view.layout.offset)};
}

void PlanWriter::add_call(Plan::Call call, Plan::CallInfo info, std::span<const View> inputs,
                          std::span<const View> outputs, int64_t scratch_bytes) {
  call.first_address = static_cast<int>(plan_.addresses.size());
  call.input_count = static_cast<int>(inputs.size());
  call.address_count = static_cast<int>(inputs.size() + outputs.size()) + 1;
  for (const View& input : inputs) plan_.addresses.push_back(address_of(input));
  for (const View& output : outputs) plan_.addresses.push_back(address_of(output));
  plan_.addresses.push_back({scratch_bytes > 0 ? add_buffer({.bytes = scratch_bytes}) : -1});
  plan_.calls.push_back(std::move(call));
  plan_.call_infos.push_back(std::move(info));
}

void PlanWriter::add_copy(const View& from, const View& to, const std::string& node) {
  if (from.layout.shape.contains(0)) return;
  const StridedCopy copy(element_size(from.dtype), from.layout.shape, from.layout.strides, to.layout.strides);
  add_call({[copy](const Buffers& buffers) { copy(buffers.in(0), buffers.out()); }},
           {node, "copy", to_string(from.layout.shape)}, {&from, 1}, {&to, 1}, 0);
}

void PlanWriter::add_delivery(int output, const View& from, const Layout& to) {
  if (to.shape.contains(0)) return;
  const StridedCopy copy(element_size(from.dtype), to.shape, from.layout.strides, to.strides);
  plan_.outputs[output].deliveries.push_back({address_of(from), bytes_of(from.dtype, to.offset), copy});
}

Address PlanWriter::in_outermost_buffer(Address address) const {
  while (buffers_[address.base].parent >= 0) {
    address = {buffers_[address.base].parent, address.offset + buffers_[address.base].offset};
  }
  return address;
}

int64_t PlanWriter::place_temporaries() {
  const auto end = static_cast<int>(plan_.calls.size());
  std::vector<std::vector<Buffer*>> born(end + 1);
  std::vector<std::vector<Buffer*>> dead(end + 1);
  for (Buffer& buffer : buffers_) {
    if (buffer.bytes == 0 || buffer.first_call < 0) continue;
    buffer.bytes = round_up(buffer.bytes, kAlignment);
    born[buffer.first_call].push_back(&buffer);
    dead[buffer.last_call].push_back(&buffer);
  }
  RangeAllocator arena;
  for (int call = 0; call <= end; ++call) {
    for (Buffer* buffer : born[call]) buffer->offset = arena.take(buffer->bytes);
    for (const Buffer* buffer : dead[call]) arena.give_back(buffer->offset, buffer->bytes);
  }
  return arena.size();
}

void PlanWriter::finish(PackCache& packs) {
  const auto for_each_address = [&](const auto& visit) {
    int index = 0;
    for (const Plan::Call& call : plan_.calls) {
      for (int i = 0; i < call.address_count; ++i) visit(plan_.addresses[call.first_address + i], index);
      ++index;
    }
    for (Plan::Port& output : plan_.outputs) {
      for (Plan::Delivery& delivery : output.deliveries) visit(delivery.from, index);
    }
  };
  for_each_address([&](Address& address, int call) {
    if (address.base < 0) return;
    address = in_outermost_buffer(address);
    Buffer& buffer = buffers_[address.base];
    if (buffer.first_call < 0) buffer.first_call = call;
    buffer.last_call = call;
  });
  plan_.tables_offset = place_temporaries();
  for (const int buffer : direct_buffers_) plan_.direct_offsets.push_back(buffers_[buffer].offset);
  for (Buffer& buffer : buffers_) {
    if (buffer.constant && buffer.first_call >= 0) {
      buffer.constant = plan_.constants.emplace_back(packs.share(buffer.constant));
    }
  }
  for_each_address([&](Address& address, int /*call*/) {
    if (address.base < 0) {
      address = {};
    } else if (const Buffer& buffer = buffers_[address.base]; buffer.constant) {
      address = {Address::kAbsolute, reinterpret_cast<intptr_t>(buffer.constant.data()) + address.offset};
    } else if (buffer.base >= 0) {
      address.base = buffer.base;
    } else if (buffer.input >= 0) {
      address.base = Address::kFirstInput + buffer.input;
    } else {
      address = {Address::kArena, buffer.offset + address.offset};
    }
  });

  int widest_call = 0;
  for (const Plan::Call& call : plan_.calls) widest_call = std::max(widest_call, call.address_count);
  const int64_t pointers =
      Address::kFirstInput + std::ssize(plan_.inputs) + std::ssize(direct_buffers_) + widest_call;
  plan_.memory_bytes = plan_.tables_offset + round_up(pointers * int64_t{sizeof(void*)}, kAlignment);
}

}  // namespace weir
