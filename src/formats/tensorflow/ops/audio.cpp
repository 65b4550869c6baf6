// WAV files, spectrograms and mel-frequency cepstral coefficients.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/evaluated.h"
#include "ops/layers.h"
#include "ops/spectral.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

constexpr double kFullScale = 1 << 15;

/// The body of a WAV file's "fmt " chunk.
struct WavFormat {
  uint16_t encoding = 1;
  uint16_t channels = 0;
  uint32_t sample_rate = 0;
  uint32_t bytes_per_second = 0;
  uint16_t bytes_per_frame = 0;
  uint16_t bits_per_sample = 16;
};

template <class T>
T read_plain(std::string_view bytes) {
  check(bytes.size() >= sizeof(T), "the WAV file is cut short");
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

std::string_view find_chunk(std::string_view file, std::string_view name) {
  check(file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WAVE",
        "this is not a WAV file");
  for (std::string_view rest = file.substr(12); rest.size() >= 8;) {
    const size_t size = read_plain<uint32_t>(rest.substr(4));
    check(size <= rest.size() - 8, "the WAV file is cut short");
    if (rest.starts_with(name)) return rest.substr(8, size);
    rest.remove_prefix(std::min(8 + size + size % 2, rest.size()));
  }
  fail("the WAV file has no '{}' chunk", name);
}

/// Gives int16 `[frames, channels]` and the sample rate. The attribute "shape" may fix either size: frames
/// are then cut or padded with silence, and the last channel repeats.
Tensors read_wav(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto file = only_element<std::string_view>(inputs[0], "the WAV file");
  const auto format = read_plain<WavFormat>(find_chunk(file, "fmt "));
  check(format.encoding == 1 && format.bits_per_sample == 16 && format.channels > 0,
        "expected 16-bit PCM audio, but got encoding {} with {} bits in {} channels", format.encoding,
        format.bits_per_sample, format.channels);
  const std::string_view data = find_chunk(file, "data");
  constexpr int64_t kSampleBytes = sizeof(int16_t);
  const int64_t stored_frames = std::ssize(data) / (format.channels * kSampleBytes);
  const auto wanted = attributes.get<Dims>("shape");
  const int64_t channels = wanted[1] == kUnknownDim ? format.channels : wanted[1];
  const Tensor samples =
      Tensor::zeros(DType::Int16, {wanted[0] == kUnknownDim ? stored_frames : wanted[0], channels});
  const int64_t frames = std::min(stored_frames, samples.shape()[0]);
  if (channels == format.channels) {
    std::copy_n(data.data(), frames * channels * kSampleBytes, samples.data<char>());
  } else {
    for (int64_t index = 0; index < frames * channels; ++index) {
      const int64_t stored =
          index / channels * format.channels + std::min<int64_t>(index % channels, format.channels - 1);
      samples.data<int16_t>()[index] = read_plain<int16_t>(data.substr(stored * kSampleBytes));
    }
  }
  return {samples, Tensor::scalar(static_cast<int32_t>(format.sample_rate))};
}

Tensors write_wav(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor& samples = inputs[0];
  const auto rate = only_element<int32_t>(inputs[1], "the sample rate");
  check(samples.rank() == 2 && samples.shape()[1] > 0 && samples.shape()[1] <= INT16_MAX && rate > 0,
        "cannot write audio of shape {} at {} samples a second", samples.shape(), rate);
  WavFormat format{.channels = static_cast<uint16_t>(samples.shape()[1]),
                   .sample_rate = static_cast<uint32_t>(rate)};
  format.bytes_per_frame = format.channels * sizeof(int16_t);
  format.bytes_per_second = format.sample_rate * format.bytes_per_frame;
  const auto chunk = [](const std::string& name, const std::string& body) {
    return name + std::string(bytes_of(static_cast<uint32_t>(body.size()))) + body;
  };
  StringCollector file;
  file.add(chunk("RIFF", "WAVE" + chunk("fmt ", std::string(bytes_of(format))) +
                             chunk("data", {samples.data<char>(), samples.byte_size()})));
  return {file.finish({})};
}

constexpr Primitive kReadWav = evaluated("read_wav", read_wav);
constexpr Primitive kWriteWav = evaluated("write_wav", write_wav);

Exprs decode_wav(OpContext& op) {
  const Dims shape{op.attr<int64_t>("desired_samples"), op.attr<int64_t>("desired_channels")};
  check(shape[0] >= kUnknownDim && shape[1] >= kUnknownDim, "cannot decode audio to shape {}", shape);
  const Exprs wav = apply_declared(
      kReadWav, {op[0]}, {{DType::Int16, shape}, {DType::Int32, Shape::scalar()}}, {{"shape", shape}});
  return {cast(wav[0], DType::Float32) * (1 / kFullScale), wav[1]};
}

Exprs encode_wav(OpContext& op) {
  const Expr levels = round_half_away(op[0] * kFullScale);
  const Expr samples =
      cast(clip(levels, like(levels, -kFullScale), like(levels, kFullScale - 1)), DType::Int16);
  return apply_declared(kWriteWav, {samples, op[1]}, {{DType::String, Shape::scalar()}});
}

/// float64 0, 1, ..., count - 1.
Expr counting(Builder& builder, int64_t count) { return cast(arange(builder.index(count)), DType::Float64); }

Exprs spectrogram(OpContext& op) {
  const auto size = op.attr<int>("window_size");
  const auto stride = op.attr<int64_t>("stride");
  check(size > 1 && stride > 0, "cannot take windows of {} samples every {}", size, stride);
  check(op[0].rank() == 2, "audio must be [samples, channels], but has shape {}", op[0].shape());
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  op.expect_output(0, DType::Float32, Dims{op[0].dims()[1], kUnknownDim, length / 2 + 1});
  if (op[0].dim(0) < size) return zeros(DType::Float32, op.builder().ints({op[0].dim(1), 0, length / 2 + 1}));
  const Expr hann = 0.5 - 0.5 * cos(counting(op.builder(), size) * (2 * std::numbers::pi / size));
  const Expr windows = sliding_windows(matrix_transpose(op[0]), 1, size, stride) * cast(hann, DType::Float32);
  const Expr spectrum = rfft(windows, length);
  const Expr power = square(real(spectrum)) + square(imag(spectrum));
  return op.attr<bool>("magnitude_squared") ? power : sqrt(power);
}

double mels(double hertz) { return 1127 * std::log1p(hertz / 700); }

/// Sums the magnitudes of a spectrogram in triangular bands that lie evenly on the mel scale.
Expr mel_bands(const OpContext& op, int64_t bands) {
  const auto lowest = op.attr<double>("lower_frequency_limit");
  const auto highest = op.attr<double>("upper_frequency_limit");
  const int64_t bins = op[0].dim(2);
  const double rate = op[1].to_double();
  check(bins > 1 && rate > 0, "cannot make mel bands of {} bins at {} samples a second", bins, rate);
  const double bin_width = rate / 2 / static_cast<double>(bins - 1);
  check(lowest >= 0 && highest > lowest && highest / bin_width < static_cast<double>(bins),
        "the frequencies from {} to {} do not fit a sample rate of {}", lowest, highest, rate);
  const auto end = static_cast<int64_t>(highest / bin_width) + 1;
  const auto first = std::min(static_cast<int64_t>(1.5 + lowest / bin_width), end);
  const double spacing = (mels(highest) - mels(lowest)) / static_cast<double>(bands + 1);
  const Expr hertz = slice(counting(op.builder(), end), 0, first, end) * bin_width;
  const Expr places = (1127 * log1p(hertz / 700) - mels(lowest)) / spacing - 1;
  const Expr weights = relu(1 - abs(expand_dims(places, {1}) - counting(op.builder(), bands)));
  return matmul(sqrt(slice(op[0], 2, first, end)), cast(weights, DType::Float32));
}

Exprs cepstrum(OpContext& op) {
  const auto bands = op.attr<int>("filterbank_channel_count");
  const auto count = op.attr<int>("dct_coefficient_count");
  check(count > 0 && count <= bands, "cannot take {} coefficients of {} bands", count, bands);
  check(op[0].rank() == 3, "a spectrogram must have rank 3, but has shape {}", op[0].shape());
  op.expect_output(0, DType::Float32, Dims{op[0].dims()[0], op[0].dims()[1], count});
  const Expr energies = mel_bands(op, bands);
  const Expr angles = expand_dims(counting(op.builder(), bands) + 0.5, {1}) * counting(op.builder(), count) *
                      (std::numbers::pi / bands);
  return matmul(log(maximum(energies, like(energies, 1e-12))),
                cast(cos(angles) * std::sqrt(2.0 / bands), DType::Float32));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"DecodeWav(contents: string) -> (audio: float32, sample_rate: int32) {desired_channels: int = -1, "
     "desired_samples: int = -1}",
     decode_wav},
    {"EncodeWav(audio: float32, sample_rate: int32) -> (contents: string)", encode_wav},
    {"AudioSpectrogram(input: float32) -> (spectrogram: float32) {window_size: int, stride: int, "
     "magnitude_squared: bool = false}",
     spectrogram},
    {"Mfcc(spectrogram: float32, sample_rate: int32) -> (output: float32) {upper_frequency_limit: float = "
     "4000.0, lower_frequency_limit: float = 20.0, filterbank_channel_count: int = 40, "
     "dct_coefficient_count: int = 13}",
     cepstrum},
});

}  // namespace

std::span<const OpDef> audio_ops() { return kOps; }

}  // namespace weir::tensorflow
