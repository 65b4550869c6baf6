// Prints when someone speaks, by Silero VAD. Reads 16 kHz mono 16-bit PCM from standard input:
//
//   sox talk.wav -t s16 -r 16000 -c 1 - | voice_activity silero_vad.onnx

#include <weir/weir.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace {

constexpr int64_t kRate = 16000;
constexpr int kHop = 512;
constexpr int kContext = 64;

void listen(const char* model_path) {
  const weir::Model model =
      weir::load(model_path, {.inputs = {{"input", "sr"}}, .state = {{"state", "stateN"}}});
  weir::Stream stream = model.stream();

  // The tensors wrap these buffers, so a step neither copies them nor allocates.
  std::array<float, kContext + kHop> window{};
  float probability = 0;
  const std::array inputs = {weir::Tensor::wrap({1, kContext + kHop}, window.data()),
                             weir::Tensor::scalar(kRate)};
  std::array outputs = {weir::Tensor::wrap({1, 1}, &probability)};
  stream.prepare(inputs);

  std::array<int16_t, kHop> pcm{};
  bool is_speaking = false;
  for (int64_t step = 0; std::fread(pcm.data(), sizeof(int16_t), kHop, stdin) == kHop; ++step) {
    std::copy(window.end() - kContext, window.end(), window.begin());
    std::ranges::transform(pcm, window.begin() + kContext, [](float sample) { return sample / 32768; });
    stream.step(inputs, outputs);
    if (is_speaking ? probability < 0.35F : probability > 0.5F) {
      is_speaking = !is_speaking;
      std::printf("%.2f s: %s\n", static_cast<double>(step * kHop) / kRate,
                  is_speaking ? "speech" : "silence");
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("Usage: voice_activity silero_vad.onnx < audio.pcm\n", stderr);
    return 2;
  }
  try {
    listen(argv[1]);
  } catch (const weir::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
