#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/plan.h"

namespace weir {

/// The calling thread's working memory, grown to `bytes` if it is smaller. All of its streams share it.
std::byte* thread_arena(int64_t bytes);

/// Runs a plan whose last inputs and outputs are `state`. If it throws, the state is as it was.
///
/// An output that borrows its memory is written in place, as is one that fits and shares its memory with
/// nothing. Each tensor of `state` shares its memory with nothing, before and after.
void run_step(const Plan& plan, const Workers& workers, std::span<const Tensor> inputs,
              std::span<Tensor> outputs, std::span<Tensor> state, std::span<double> call_seconds = {});

}  // namespace weir
