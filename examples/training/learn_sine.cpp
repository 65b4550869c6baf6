// Builds a network with one hidden layer, and teaches it the sine.

#include <weir/weir.h>

#include <iostream>
#include <random>

namespace {

constexpr int64_t kHidden = 32;
constexpr int64_t kExamples = 64;

weir::Tensor random_tensor(const weir::Dims& shape, float bound, std::mt19937& generator) {
  const weir::Tensor tensor = weir::Tensor::zeros(weir::DType::Float32, shape);
  for (float& element : tensor.values<float>())
    element = std::uniform_real_distribution(-bound, bound)(generator);
  return tensor;
}

weir::Model make_network(std::mt19937& generator) {
  const auto network = [&](const weir::Values& inputs) {
    const auto weights = [&](const weir::Dims& shape) {
      return weir::Value(random_tensor(shape, 1, generator));
    };
    const weir::Value scaled = weir::matmul(inputs[0], weights({1, kHidden}));
    const weir::Value hidden = weir::tanh(scaled + weights({kHidden}));
    return weir::Values{weir::matmul(hidden, weights({kHidden, 1}))};
  };
  return weir::load(weir::trace(network, {{"x", weir::DType::Float32, weir::Dims{kExamples, 1}}}));
}

weir::TensorMap make_batch(std::mt19937& generator) {
  const weir::Tensor x = random_tensor({kExamples, 1}, 3, generator);
  return {{"x", x}, {"output", weir::sin(x).tensor()}};
}

}  // namespace

int main() try {
  std::mt19937 generator(std::random_device{}());
  weir::Trainer trainer(make_network(generator),
                        {.optimizer = {.rate = weir::rates::polynomial(0.02, 1, 2000)}});
  const std::vector<weir::TensorMap> unseen{make_batch(generator)};
  std::cout << "Squared error before: " << trainer.evaluate(unseen) << '\n';
  while (trainer.updates() < 2000) trainer.step(make_batch(generator));
  std::cout << "Squared error after: " << trainer.evaluate(unseen) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
