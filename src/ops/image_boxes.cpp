#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

#include "kernels/resample.h"
#include "ops/evaluated.h"
#include "ops/gradients/sampling.h"
#include "ops/image.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

void infer_crop(Inference& inference) {
  const Dims& images = inference.dims(0);
  const Dims& boxes = inference.dims(1);
  const Dims& indices = inference.dims(2);
  check(images.size() == 4, "images must have rank 4, but have shape {}", images);
  std::vector<int64_t> size = inference.ints(3);
  check(size.size() == 2, "a crop's size must have two entries, but has {}", size.size());
  for (int64_t& side : size) {
    check(side == kUnknownInt || side > 0, "a crop's size must be positive, but is {}", side);
    if (side == kUnknownInt) side = kUnknownDim;
  }
  check(Shape(boxes).is_compatible_with(Dims{kUnknownDim, 4}) && indices.size() == 1,
        "expected [count,4] boxes and [count] image indices, but got {} and {}", boxes, indices);
  const int64_t count = match_dims(boxes[0], indices[0], "the number of boxes");
  inference.result(DType::Float32, Dims{count, size[0], size[1], images[3]});
}

Kernel bind_crop(Binding& binding) {
  const Dims& images = binding.input(0).shape();
  const Dims& crops = binding.output().shape();
  const CropShape shape{.height = images[1],
                        .width = images[2],
                        .channels = images[3],
                        .crop_height = crops[1],
                        .crop_width = crops[2],
                        .nearest = binding.attributes().get<bool>("nearest"),
                        .extrapolation = binding.attributes().get<float>("extrapolation")};
  const Scratch columns = binding.scratch(shape.crop_width * static_cast<int64_t>(sizeof(CropTap)));
  return [shape, columns, batch = images[0], count = crops[0]](const Buffers& buffers) {
    for (int64_t box = 0; box < count; ++box) {
      const int64_t image = buffers.in<int64_t>(2)[box];
      check(image >= 0 && image < batch, "box {} lies in image {}, but there are {}", box, image, batch);
      crop_image(shape, buffers.in<float>(0) + image * shape.height * shape.width * shape.channels,
                 buffers.in<float>(1) + 4 * box, buffers.scratch<CropTap>(columns),
                 buffers.out<float>() + box * shape.crop_height * shape.crop_width * shape.channels);
    }
  };
}

constexpr Primitive kCropAndResize{.name = "crop_and_resize",
                                   .infer = infer_crop,
                                   .bind = bind_crop,
                                   .value_inputs = 1U << 3,
                                   .gradient = gradients::crop_and_resize};

struct Box {
  float top, left, bottom, right, area;

  static Box from(const float* numbers, ops::BoxFormat format) {
    Box box{};
    if (format == ops::BoxFormat::Centres) {
      box = {numbers[1] - numbers[3] / 2, numbers[0] - numbers[2] / 2, numbers[1] + numbers[3] / 2,
             numbers[0] + numbers[2] / 2};
    } else {
      box = {std::min(numbers[0], numbers[2]), std::min(numbers[1], numbers[3]),
             std::max(numbers[0], numbers[2]), std::max(numbers[1], numbers[3])};
    }
    box.area = (box.bottom - box.top) * (box.right - box.left);
    return box;
  }
};

float intersection_over_union(const Box& a, const Box& b) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  if (std::min({height, width, a.area, b.area}) <= 0) return 0;
  return height * width / (a.area + b.area - height * width);
}

struct Candidate {
  int64_t index;
  float score;
  /// How many of the kept boxes it has been compared with.
  size_t compared = 0;

  /// The better one is the greater.
  bool operator<(const Candidate& other) const {
    return score == other.score ? index > other.index : score < other.score;
  }
};

/// Suppression within one image and class.
struct Suppressor {
  ops::BoxFormat format;
  int64_t count;
  int64_t max_count;
  float overlap_threshold;
  float score_threshold;
  /// Zero unless suppression is soft.
  float decay;

  std::vector<Candidate> run(const float* boxes, const float* scores) const {
    std::vector<Candidate> candidates;
    for (int64_t index = 0; index < count; ++index) {
      if (scores[index] > score_threshold) candidates.push_back({index, scores[index]});
    }
    std::priority_queue<Candidate> queue({}, std::move(candidates));
    std::vector<Candidate> kept;
    std::vector<Box> kept_boxes;
    while (std::ssize(kept) < max_count && !queue.empty()) {
      Candidate candidate = queue.top();
      queue.pop();
      const float score_before = candidate.score;
      const bool has_boxes = format != ops::BoxFormat::Overlaps;
      const Box box = has_boxes ? Box::from(boxes + 4 * candidate.index, format) : Box{};
      bool survives = true;
      for (size_t other = kept.size(); survives && other-- > candidate.compared;) {
        const float overlap = has_boxes ? intersection_over_union(box, kept_boxes[other])
                                        : boxes[candidate.index * count + kept[other].index];
        if (decay != 0) candidate.score *= std::exp(decay * overlap * overlap);
        const bool is_covered = overlap > overlap_threshold;
        survives = !is_covered && candidate.score > score_threshold;
      }
      if (!survives) continue;
      candidate.compared = kept.size();
      if (candidate.score == score_before) {
        kept.push_back(candidate);
        kept_boxes.push_back(box);
      } else {
        queue.push(candidate);
      }
    }
    return kept;
  }
};

Suppressor suppressor_for(std::span<Tensor> inputs, const Attributes& attributes) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Dims& scores = inputs[1].shape();
  const auto format = attributes.object<ops::BoxFormat>("format");
  check(scores.size() == 3 && inputs[0].shape() == Dims{scores[0], scores[2],
                                                        format == ops::BoxFormat::Overlaps ? scores[2] : 4},
        "boxes of shape {} do not go with scores of shape {}", inputs[0].shape(), scores);
  const auto sigma = only_element<float>(inputs[5], "the sigma");
  check(sigma >= 0, "the sigma of soft suppression must not be negative, but is {}", sigma);
  auto threshold = only_element<float>(inputs[3], "the overlap threshold");
  if (attributes.get<bool>("suppresses_at_threshold")) threshold = std::nextafter(threshold, -kInfinity);
  if (sigma > 0) threshold = kInfinity;
  return {.format = format,
          .count = scores[2],
          .max_count = only_element<int64_t>(inputs[2], "the number of boxes to keep"),
          .overlap_threshold = threshold,
          .score_threshold = only_element<float>(inputs[4], "the score threshold"),
          .decay = sigma > 0 ? -0.5F / sigma : 0};
}

Tensors suppress(std::span<Tensor> inputs, const Attributes& attributes) {
  const Suppressor suppressor = suppressor_for(inputs, attributes);
  const Tensor& scores = inputs[1];
  std::vector<int64_t> rows;
  std::vector<float> kept_scores;
  for (int64_t image = 0; scores.size() > 0 && image < scores.shape()[0]; ++image) {
    const float* boxes = inputs[0].data<float>() + image * suppressor.count * inputs[0].shape()[2];
    for (int64_t label = 0; label < scores.shape()[1]; ++label) {
      const float* row = scores.data<float>() + (image * scores.shape()[1] + label) * suppressor.count;
      for (const Candidate& kept : suppressor.run(boxes, row)) {
        rows.insert(rows.end(), {image, label, kept.index});
        kept_scores.push_back(kept.score);
      }
    }
  }
  return {Tensor::from<int64_t>({std::ssize(kept_scores), 3}, rows), Tensor::vector<float>(kept_scores)};
}

constexpr Primitive kSuppress = evaluated("non_max_suppression", suppress);

}  // namespace

Expr ops::crop_and_resize(Expr images, Expr boxes, Expr image_indices, Expr size, bool nearest,
                          double extrapolation) {
  return images.builder().apply(
      kCropAndResize,
      {cast(images, DType::Float32), cast(boxes, DType::Float32), cast(image_indices, DType::Int64), size},
      {{"nearest", nearest}, {"extrapolation", extrapolation}});
}

Exprs ops::non_max_suppression(Expr boxes, Expr scores, const Suppression& suppression) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Builder& builder = boxes.builder();
  const auto float_or = [&](Expr value, double fallback) {
    return value ? cast(value, DType::Float32) : builder.scalar(fallback, DType::Float32);
  };
  const Exprs kept = apply_declared(
      kSuppress,
      {cast(boxes, DType::Float32), cast(scores, DType::Float32),
       suppression.max_count ? cast(suppression.max_count, DType::Int64) : builder.index(kPastEnd),
       float_or(suppression.overlap_threshold, kInfinity), float_or(suppression.score_threshold, -kInfinity),
       float_or(suppression.soft_sigma, 0)},
      {{DType::Int64, Dims{kUnknownDim, 3}}, Declared::vector(DType::Float32)},
      {{"format", Attribute::object(suppression.format)},
       {"suppresses_at_threshold", suppression.suppresses_at_threshold}});
  return {kept[0], cast(kept[1], scores.dtype())};
}

}  // namespace weir
