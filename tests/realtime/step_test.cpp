#include <gtest/gtest.h>
#include <unistd.h>

#include <mutex>

#include "cli/recorded_case.h"
#include "realtime/watch.h"

namespace weir {
namespace {

const std::filesystem::path kSource = WEIR_SOURCE_DIR;

/// Steps from the very first, after `prepare` alone, and across a reset.
std::string fault_in_steps(Stream& stream, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs;
  for (const Port& port : stream.prepare(inputs))
    outputs.push_back(Tensor::empty(port.dtype, port.shape.dims()));
  return real_time_fault([&] {
    for (int step = 0; step < 3; ++step) stream.step(inputs, outputs);
    stream.reset();
    stream.step(inputs, outputs);
  });
}

TEST(Watch, SeesEachFault) {
  std::mutex mutex;
  EXPECT_EQ(real_time_fault([] {}), "");
  EXPECT_EQ(real_time_fault([] { Tensor::zeros(DType::Float32, {4}); }), "allocation");
  EXPECT_EQ(real_time_fault([&] { const std::scoped_lock lock(mutex); }), "lock");
  EXPECT_EQ(real_time_fault([] { getppid(); }), "system call");
}

TEST(PreparedStep, IsRealTimeSafe) {
  Stream stream = load(kSource / "examples/denoiser/saved_model").stream();
  EXPECT_EQ(fault_in_steps(stream, {Tensor::zeros(DType::Float32, {1, 256})}), "");
}

class PublishedModel : public testing::TestWithParam<const char*> {};

TEST_P(PublishedModel, StepsInRealTime) {
  const std::filesystem::path folder = kSource / "../shared/corpus/models" / GetParam();
  if (!cli::is_case_folder(folder)) GTEST_SKIP() << "there is no ../shared/corpus";
  const cli::RecordedCase recorded = cli::read_case(folder, {});
  Stream stream = load(recorded.model, recorded.options).stream();
  std::vector<Tensor> inputs;
  for (const Port& port : stream.model().inputs()) inputs.push_back(recorded.steps[0].inputs.at(port.name));
  EXPECT_EQ(fault_in_steps(stream, inputs), "");
}

INSTANTIATE_TEST_SUITE_P(FixedShape, PublishedModel,
                         testing::Values("basic_pitch_onnx", "basic_pitch_saved_model", "dtln_part1",
                                         "dtln_part2", "dtln_saved_model", "fastenhancer_t",
                                         "fireredvad_stream", "gtcrn", "hey_snips", "magika",
                                         "precise_marvin", "silero_vad", "silero_vad_openvino_16k"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace weir
