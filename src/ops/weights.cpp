#include "ops/weights.h"

#include <string>
#include <utility>
#include <vector>

#include "kernels/dense/packing.h"

namespace weir {

Packed pack_weights(Binding& binding, std::string_view tag, int64_t bytes,
                    std::function<void(const float* from, float* to)> packer) {
  if (!has_half_weights(binding)) {
    return binding.pack(1, tag, bytes, [packer = std::move(packer)](const void* from, void* to) {
      packer(static_cast<const float*>(from), static_cast<float*>(to));
    });
  }
  // Only constants are narrowed, so this allocates once and never in a step.
  return binding.pack(1, std::string(tag) + " as halves", bytes / 2,
                      [bytes, packer = std::move(packer)](const void* from, void* to) {
                        std::vector<float> packed(bytes / sizeof(float));
                        packer(static_cast<const float*>(from), packed.data());
                        narrow_to_halves(packed, to);
                      });
}

}  // namespace weir
