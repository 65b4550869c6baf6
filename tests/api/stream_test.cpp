// The public C++ interface, through the shared library.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <weir/weir.h>

#include <array>
#include <cmath>
#include <thread>

namespace weir {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kWindow = 256;

Model denoiser() { return load(WEIR_SOURCE_DIR "/examples/denoiser/saved_model"); }

Tensor tone(double frequency) {
  Tensor window = Tensor::empty(DType::Float32, {1, kWindow});
  for (int64_t i = 0; i < kWindow; ++i) {
    window.data<float>()[i] = static_cast<float>(0.1 * std::sin(frequency * static_cast<double>(i)));
  }
  return window;
}

Tensor after_steps(const Model& model, double frequency, int steps) {
  Stream stream = model.stream();
  Tensor last;
  for (int step = 0; step < steps; ++step)
    last = stream.step({{"noisy", tone(frequency + step)}}).at("clean");
  return last;
}

TEST(Stream, RemembersUntilReset) {
  Stream stream = denoiser().stream();
  const Tensor first = stream.step({{"noisy", tone(0.1)}}).at("clean");
  EXPECT_FALSE(identical(stream.step({{"noisy", tone(0.1)}}).at("clean"), first));
  stream.reset();
  EXPECT_TRUE(identical(stream.step({{"noisy", tone(0.1)}}).at("clean"), first));
}

TEST(Stream, StateMovesToAnotherStream) {
  const Model model = denoiser();
  const std::string& name = model.state().at(0).name;
  Stream original = model.stream();
  Stream copy = model.stream();
  original.step({{"noisy", tone(0.1)}});
  copy.set_state(name, original.state(name));
  EXPECT_TRUE(identical(copy.step({{"noisy", tone(0.2)}}).at("clean"),
                        original.step({{"noisy", tone(0.2)}}).at("clean")));
}

TEST(Stream, WritesIntoTheCallersBuffer) {
  const Model model = denoiser();
  Stream stream = model.stream();
  std::array<float, kWindow> buffer{};
  const std::array inputs = {tone(0.1)};
  std::array outputs = {Tensor::wrap({1, kWindow}, buffer.data())};
  EXPECT_EQ(stream.prepare(inputs).at(0).shape, Shape(Dims{1, kWindow}));
  stream.step(inputs, outputs);
  EXPECT_TRUE(identical(Tensor::wrap({1, kWindow}, buffer.data()), after_steps(model, 0.1, 1)));
}

TEST(Stream, MayWriteOverItsInput) {
  const Model model = denoiser();
  const Tensor window = tone(0.1);
  std::array both = {Tensor::wrap(window.shape(), window.data<float>())};
  model.stream().step(both, both);
  EXPECT_TRUE(identical(window, after_steps(model, 0.1, 1)));
}

TEST(Stream, NeverChangesAResultThatTheCallerKept) {
  const Model model = denoiser();
  Stream stream = model.stream();
  std::array<Tensor, 1> outputs;
  stream.step(std::array{tone(0.1)}, outputs);
  const Tensor kept = outputs[0];
  stream.step(std::array{tone(0.5)}, outputs);
  EXPECT_TRUE(identical(kept, after_steps(model, 0.1, 1)));
}

TEST(Stream, TwoThreadsDoNotAffectEachOther) {
  constexpr int kSteps = 2000;
  const Model shared = denoiser();
  Tensor low;
  Tensor high;
  {
    const std::jthread first([&] { low = after_steps(shared, 0.1, kSteps); });
    const std::jthread second([&] { high = after_steps(shared, 0.7, kSteps); });
  }
  EXPECT_TRUE(identical(low, after_steps(denoiser(), 0.1, kSteps)));
  EXPECT_TRUE(identical(high, after_steps(denoiser(), 0.7, kSteps)));
}

TEST(Stream, AnErrorSaysWhatWasExpectedAndLeavesTheState) {
  const Model model = denoiser();
  Stream stream = model.stream();
  stream.step({{"noisy", tone(0.1)}});
  const auto expect_refused = [&](const TensorMap& inputs, const char* words) {
    EXPECT_THAT([&] { stream.step(inputs); },
                ThrowsMessage<Error>(AllOf(HasSubstr("'noisy'"), HasSubstr(words))));
  };
  expect_refused({}, "missing");
  expect_refused({{"loud", tone(0.1)}}, "'loud'");
  expect_refused({{"noisy", Tensor::zeros(DType::Float64, {1, kWindow})}}, "float32[1,256]");
  expect_refused({{"noisy", Tensor::zeros(DType::Float32, {1, 100})}}, "float32[1,256]");
  std::array<float, 3> small{};
  std::array outputs = {Tensor::wrap({1, 3}, small.data())};
  EXPECT_THAT([&] { stream.step(std::array{tone(0.1)}, outputs); },
              ThrowsMessage<Error>(HasSubstr("[1,256]")));
  EXPECT_THROW(stream.step(std::array{tone(0.1)}, {}), Error);
  EXPECT_TRUE(identical(stream.step({{"noisy", tone(1.1)}}).at("clean"), after_steps(model, 0.1, 2)));
}

TEST(Load, NamesAMissingFile) {
  EXPECT_THAT([] { load("no such model.onnx"); }, ThrowsMessage<Error>(HasSubstr("no such model.onnx")));
}

/// `./dev sanitize thread` runs this under ThreadSanitizer.
TEST(Stream, ManyThreadsOpenStepAndCloseStreams) {
  const Model model = load(WEIR_SOURCE_DIR "/examples/denoiser/saved_model", {.threads = 2});
  const auto serve = [&](double frequency) {
    for (int call = 0; call < 30; ++call) {
      const TensorMap inputs{{"noisy", tone(frequency)}};
      std::vector<Stream> streams;
      streams.reserve(9);
      streams.push_back(model.stream());
      const Tensor first = streams[0].step(inputs).at("clean");
      std::vector<Stream*> group;
      for (int i = 0; i < 1 + call % 8; ++i) group.push_back(&streams.emplace_back(model.stream()));
      const std::vector<StepResult> results = model.step_many(group, std::vector(group.size(), inputs));
      EXPECT_THAT(results.back().outputs.at("clean").to_doubles(),
                  testing::Pointwise(testing::DoubleNear(1e-5), first.to_doubles()));
      streams[1].restore(streams[0].snapshot());
      streams[1].run({{"noisy", Tensor::zeros(DType::Float32, {1 + call % 5, 1, kWindow})}});
    }
  };
  std::array<std::jthread, 8> threads;
  double frequency = 0;
  for (std::jthread& thread : threads) thread = std::jthread(serve, frequency += 0.1);
}

}  // namespace
}  // namespace weir
