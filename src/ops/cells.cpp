// The part of `Builder` that turns reads and writes of mutable cells into plain values.

#include <algorithm>

#include "base/check.h"
#include "ops/builder_state.h"

namespace weir {

Expr handle_of(Builder& builder, int64_t id, DType dtype) {
  Tensor handle = Tensor::empty(dtype, {});
  *handle.data<int64_t>() = id;
  return builder.constant(handle);
}

Expr Builder::new_cell(std::string name, Expr initial) {
  state_->cells.push_back({std::move(name), initial});
  return handle_of(*this, std::ssize(state_->cells) - 1, DType::Handle);
}

Expr Builder::retype_handle(Expr handle, DType dtype) { return handle_of(*this, cell_id(handle), dtype); }

int64_t Builder::cell_id(Expr handle) const {
  const ValueType& type = handle.type();
  check(type.dtype == DType::Handle || type.dtype == DType::Reference,
        "expected a variable or a handle, but got {}", type);
  if (!type.constant || type.constant.size() != 1) unsupported("a handle that is chosen during a step");
  const int64_t id = *type.constant.data<int64_t>();
  check(id >= 0 && id < std::ssize(state_->cells), "a handle names nothing");
  return id;
}

const std::string& Builder::cell_name(Expr handle) const { return state_->cells[cell_id(handle)].name; }

Expr Builder::peek(Expr handle) { return state_->cells[cell_id(handle)].value; }

Expr Builder::read(Expr handle) {
  const Expr value = peek(handle);
  if (!value) fail(ErrorCode::FailedPrecondition, "{} is read before it is initialized", cell_name(handle));
  return value;
}

void Builder::write(Expr handle, Expr value) {
  const auto id = static_cast<size_t>(cell_id(handle));
  state_->writes.push_back({id, std::exchange(state_->cells[id].value, value)});
}

Builder::Checkpoint Builder::checkpoint() const {
  return {state_->writes.size(), state_->innermost().effects.size(), state_->cells.size()};
}

void Builder::roll_back(const Checkpoint& point) {
  for (; state_->writes.size() > point.writes; state_->writes.pop_back()) {
    state_->cells[state_->writes.back().cell].value = state_->writes.back().old_value;
  }
  // Ids are never reused, so a stale handle finds an empty cell rather than another's.
  for (size_t id = point.cells; id < state_->cells.size(); ++id) state_->cells[id].value = {};
  std::vector<Node*>& effects = state_->innermost().effects;
  effects.resize(std::min(effects.size(), point.effects));
}

Exprs Builder::cells_written_since(const Checkpoint& point) {
  std::vector<size_t> ids;
  for (const State::Write& write : std::span(state_->writes).subspan(point.writes)) {
    if (write.cell < point.cells) ids.push_back(write.cell);
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  Exprs handles;
  for (const size_t id : ids) handles.push_back(handle_of(*this, static_cast<int64_t>(id), DType::Handle));
  return handles;
}

}  // namespace weir
