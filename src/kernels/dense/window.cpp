#include "kernels/dense/window.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/check.h"

namespace weir {
namespace {

/// Each region takes a few hundred bytes, and no sensible window has nearly so many.
void check_region_count(double count) {
  constexpr int64_t kMostRegions = int64_t{1} << 20;
  if (count > kMostRegions) {
    unsupported("a window whose strides and padding divide its output into more than {} parts", kMostRegions);
  }
}

/// How many of `start`, `start + step`, ... are below `limit`, counting at most `most`.
int64_t count_below(int64_t start, int64_t step, int64_t limit, int64_t most) {
  return start >= limit ? 0 : std::min(most, divide_up(limit - start, step));
}

/// Appends the outputs of `whole`, whose taps may reach outside the input, as runs whose taps do not.
void split_at_borders(const WindowRun& whole, const WindowAxis& axis, std::vector<WindowRun>& runs) {
  const size_t earlier_runs = runs.size();
  const int64_t distance = whole.tap_distance;
  for (int64_t index = 0; index < whole.outputs;) {
    const int64_t start = whole.input.first + index * whole.input.step;
    const int64_t skipped = count_below(start, distance, 0, whole.taps);
    WindowRun run = whole;
    run.taps = count_below(start, distance, axis.input, whole.taps) - skipped;
    run.padded_taps = count_below(start, distance, axis.input + axis.after, whole.padded_taps);
    run.output.first += index * whole.output.step;
    run.input.first = start + skipped * distance;
    run.tap.first += skipped * whole.tap.step;
    run.outputs = 1;
    if (run.taps == 0) {
      run.input = run.tap = {};
    } else if (run.taps == whole.taps) {
      const int64_t end = start + (whole.taps - 1) * distance;
      run.outputs = count_below(end, whole.input.step, axis.input, whole.outputs - index);
    }
    index += run.outputs;
    WindowRun* last = runs.size() > earlier_runs ? &runs.back() : nullptr;
    if (last != nullptr && last->taps == run.taps && last->tap.first == run.tap.first &&
        last->padded_taps == run.padded_taps) {
      last->outputs += run.outputs;
    } else {
      runs.push_back(run);
    }
  }
}

/// The outputs `phase`, `phase + stride`, ... of a transposed window, which all use the same few taps.
WindowRun transposed_phase(const WindowAxis& axis, int64_t phase) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t period = axis.stride / common;
  WindowRun run{.outputs = divide_up(axis.output - phase, axis.stride),
                .output = {phase, axis.stride},
                .tap_distance = axis.dilation / common};
  // From the last tap down, which is the order of the input.
  for (int64_t tap = axis.kernel - 1; tap >= std::max<int64_t>(axis.kernel - period, 0); --tap) {
    const int64_t position = phase + axis.before - tap * axis.dilation;
    if (position % axis.stride != 0) continue;
    run.input = {position / axis.stride, 1};
    run.taps = tap / period + 1;
    run.tap = {tap, -period};
    break;
  }
  return run;
}

std::vector<WindowRun> runs_along(const WindowAxis& axis, bool transposed) {
  std::vector<WindowRun> runs;
  if (transposed) {
    check_region_count(static_cast<double>(std::min(axis.stride, axis.output)));
    for (int64_t phase = 0; phase < std::min(axis.stride, axis.output); ++phase) {
      split_at_borders(transposed_phase(axis, phase), axis, runs);
    }
  } else {
    const WindowRun whole{.outputs = axis.output,
                          .output = {0, 1},
                          .input = {-axis.before, axis.stride},
                          .taps = axis.kernel,
                          .tap = {0, 1},
                          .tap_distance = axis.dilation,
                          .padded_taps = axis.kernel};
    split_at_borders(whole, axis, runs);
  }
  return runs;
}

using Box = std::array<const WindowRun*, kMaxSpatialAxes>;

void list_taps(const WindowGeometry& geometry, const Box& box, const ImageStrides& x, int axis, Segment start,
               std::vector<Segment>& taps) {
  if (axis == kMaxSpatialAxes) {
    taps.push_back(start);
    return;
  }
  const WindowRun& run = *box[axis];
  for (int64_t tap = 0; tap < run.taps; ++tap) {
    const Segment next{start.a_offset + tap * run.tap_distance * x.spatial[axis],
                       start.b_row * geometry.axes[axis].kernel + run.tap.first + tap * run.tap.step, 1};
    list_taps(geometry, box, x, axis + 1, next, taps);
  }
}

void describe(const WindowGeometry& geometry, const Box& box, const WindowStrides& strides,
              WindowRegion& region) {
  const auto& [x, addend, y, has_addend] = strides;
  region.rows[0] = {geometry.batch, x.batch, addend.batch, y.batch};
  region.offset = {};
  region.padded_taps = 1;
  for (int axis = 0; axis < kMaxSpatialAxes; ++axis) {
    const WindowRun& run = *box[axis];
    region.rows[1 + axis] = {run.outputs, run.outputs > 1 ? run.input.step * x.spatial[axis] : 0,
                             run.output.step * addend.spatial[axis], run.output.step * y.spatial[axis]};
    region.offset.a += run.input.first * x.spatial[axis];
    region.offset.addend += run.output.first * addend.spatial[axis];
    region.offset.c += run.output.first * y.spatial[axis];
    region.padded_taps *= run.padded_taps;
  }
  region.taps.clear();
  list_taps(geometry, box, x, 0, {}, region.taps);
}

}  // namespace

ImageStrides ImageStrides::of(const Dims& strides) {
  if (strides.empty()) return {};
  ImageStrides result{.batch = strides[0], .channel = strides.back()};
  std::copy_backward(strides.begin() + 1, strides.end() - 1, result.spatial.end());
  return result;
}

WindowRuns runs_of(const WindowGeometry& geometry) {
  WindowRuns runs;
  for (int axis = 0; axis < kMaxSpatialAxes; ++axis) {
    runs[axis] = runs_along(geometry.axes[axis], geometry.transposed);
  }
  return runs;
}

void join_taps(std::vector<Segment>& taps, int64_t channels, int64_t a_step) {
  size_t count = 0;
  for (const Segment tap : taps) {
    Segment* last = count > 0 ? &taps[count - 1] : nullptr;
    if (last != nullptr && last->a_offset + last->length * a_step == tap.a_offset &&
        last->b_row + last->length == tap.b_row * channels) {
      last->length += channels;
    } else {
      taps[count++] = {tap.a_offset, tap.b_row * channels, channels};
    }
  }
  taps.resize(count);
}

void for_each_region(const WindowGeometry& geometry, const WindowRuns& runs, const WindowStrides& strides,
                     FunctionRef<void(WindowRegion&)> visit) {
  double count = 1;
  for (const std::vector<WindowRun>& along : runs) count *= static_cast<double>(along.size());
  check_region_count(count);
  WindowRegion region;
  for (const WindowRun& planes : runs[0]) {
    for (const WindowRun& lines : runs[1]) {
      for (const WindowRun& pixels : runs[2]) {
        describe(geometry, {&planes, &lines, &pixels}, strides, region);
        visit(region);
      }
    }
  }
}

}  // namespace weir
