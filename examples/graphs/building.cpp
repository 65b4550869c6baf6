// One function, run eagerly and then traced into a model whose streams each keep their own state.

#include <weir/weir.h>

#include <iostream>

namespace {

/// Follows the loudness of a signal: at once on the way up, slowly on the way down.
weir::Value envelope(const weir::Value& frame, const weir::Variable& level) {
  return level.assign(weir::maximum(weir::max(weir::abs(frame)), level * 0.5));
}

}  // namespace

int main() try {
  const weir::Tensor frames = weir::Tensor::from<float>({3, 2}, {0.25, -1, 0, 0.125, 0, 0});

  const weir::Variable level(0.0, {.name = "level"});
  std::cout << "eager:";
  for (int i = 0; i < 3; ++i) std::cout << ' ' << envelope(frames.row(i), level).item();

  const weir::Graph graph = weir::trace(
      [](const weir::Values& inputs) {
        return weir::Values{envelope(inputs[0], weir::Variable(0.0, {.name = "level"}))};
      },
      {{"frame", weir::DType::Float32, weir::Dims{2}}});
  weir::Stream stream = weir::load(graph).stream();
  std::cout << ", model:";
  for (int i = 0; i < 3; ++i)
    std::cout << ' ' << *stream.step({{"frame", frames.row(i)}}).at("output").data<float>();
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
