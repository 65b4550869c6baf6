#include "cli/audio.h"

#include <fcntl.h>
#include <sndfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/check.h"
#include "base/file.h"

namespace weir::cli {
namespace {

struct NamedFormat {
  std::string_view name;
  int format;
};

constexpr auto kRawEncodings = std::to_array<NamedFormat>({
    {"u8", SF_FORMAT_PCM_U8},
    {"s16le", SF_FORMAT_PCM_16},
    {"s24le", SF_FORMAT_PCM_24},
    {"s32le", SF_FORMAT_PCM_32},
    {"f32le", SF_FORMAT_FLOAT},
    {"mulaw", SF_FORMAT_ULAW},
    {"alaw", SF_FORMAT_ALAW},
});

constexpr int kRaw = int{SF_FORMAT_RAW} | SF_ENDIAN_LITTLE;

constexpr auto kContainers = std::to_array<NamedFormat>({
    {".wav", SF_FORMAT_WAV},
    {".flac", SF_FORMAT_FLAC},
    {".aiff", SF_FORMAT_AIFF},
    {".aif", SF_FORMAT_AIFF},
    {".w64", SF_FORMAT_W64},
    {".ogg", SF_FORMAT_OGG},
    {".raw", kRaw},
    {".pcm", kRaw},
});

/// Zero if there is none.
int format_named(std::span<const NamedFormat> formats, std::string_view name) {
  const auto found = std::ranges::find(formats, name, &NamedFormat::name);
  return found == formats.end() ? 0 : found->format;
}

bool is_plain(int encoding) {
  return std::ranges::count(kRawEncodings, encoding, &NamedFormat::format) > 0 ||
         encoding == SF_FORMAT_DOUBLE;
}

/// The source's encoding where the container can hold it, else the nearest that it can.
SF_INFO output_info(int container, const AudioFormat& source) {
  SF_INFO info{.samplerate = source.rate, .channels = source.channels};
  const int preferred = is_plain(source.encoding) ? source.encoding : SF_FORMAT_PCM_16;
  for (const int encoding : {preferred, int{SF_FORMAT_PCM_24}, int{SF_FORMAT_VORBIS}}) {
    info.format = container | encoding;
    if (sf_format_check(&info) != 0) break;
  }
  return info;
}

}  // namespace

std::vector<std::string> raw_encodings() {
  std::vector<std::string> names;
  names.reserve(kRawEncodings.size());
  for (const NamedFormat& encoding : kRawEncodings) names.emplace_back(encoding.name);
  return names;
}

AudioReader::AudioReader(const std::string& path, const AudioOptions& options)
    : path_(path == kPipe ? "standard input" : path),
      file_(open(path, options)),
      model_rate_(options.rate > 0 ? options.rate : format_.rate),
      resampler_(format_.rate, model_rate_, format_.channels) {}

SoundFile AudioReader::open(const std::string& path, const AudioOptions& options) {
  const int descriptor = path == kPipe ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail(ErrorCode::NotFound, "cannot read '{}': {}", path_, std::strerror(errno));
  is_live_ = lseek(descriptor, 0, SEEK_CUR) < 0;
  SF_INFO info{};
  if (!options.raw_encoding.empty()) {
    info = {.samplerate = options.rate,
            .channels = options.raw_channels,
            .format = kRaw | format_named(kRawEncodings, options.raw_encoding)};
  }
  const auto open_sound = [&](int owned) {
    SNDFILE* file = sf_open_fd(owned, SFM_READ, &info, SF_TRUE);
    if (file == nullptr) fail("cannot read '{}' as audio: {}", path_, sf_strerror(nullptr));
    return SoundFile(file, sf_close);
  };
  SoundFile file = open_sound(descriptor);
  format_ = {info.samplerate, info.channels, info.format & SF_FORMAT_SUBMASK};

  // A WAV header that was written before its length was known may state none. The samples follow it.
  const int container = info.format & SF_FORMAT_TYPEMASK;
  if (info.frames == 0 && (container == SF_FORMAT_WAV || container == SF_FORMAT_WAVEX) &&
      is_plain(format_.encoding)) {
    sf_seek(file.get(), 0, SEEK_SET);
    sf_count_t start = lseek(descriptor, 0, SEEK_CUR);
    lseek(descriptor, 0, SEEK_SET);
    info.format = kRaw | format_.encoding;
    file = open_sound(dup(descriptor));
    if (!is_live_) {
      sf_command(file.get(), SFC_SET_RAW_START_OFFSET, &start, sizeof(start));
      sf_seek(file.get(), 0, SEEK_SET);
    }
  }
  stated_frames_ = is_live_ ? 0 : info.frames;
  return file;
}

std::vector<float> AudioReader::read(int64_t frames) {
  const int64_t channels = format_.channels;
  while (!has_ended_ && std::ssize(ready_) < frames * channels) {
    const int64_t missing = frames - std::ssize(ready_) / channels;
    std::vector<float> samples(missing * channels);
    const int64_t count = sf_readf_float(file_.get(), samples.data(), missing);
    if (sf_error(file_.get()) != 0) fail("cannot read '{}': {}", path_, sf_strerror(file_.get()));
    frames_read_ += count;
    has_ended_ = count < missing;
    resampler_.process(std::span(samples).first(count * channels), has_ended_, ready_);
  }
  check(frames_read_ > 0, "'{}' holds no samples", path_);
  const auto end = ready_.begin() + std::min(frames * channels, std::ssize(ready_));
  std::vector<float> samples(ready_.begin(), end);
  ready_.erase(ready_.begin(), end);
  return samples;
}

double AudioReader::progress() const {
  return stated_frames_ > 0 ? static_cast<double>(frames_read_) / static_cast<double>(stated_frames_) : 0;
}

bool AudioWriter::knows_extension(const std::string& path) {
  return path == kPipe || format_named(kContainers, lower_case_extension(path)) != 0;
}

AudioWriter::AudioWriter(const std::string& path, const AudioReader& source)
    : path_(path),
      source_(source),
      resampler_(source.model_rate(), source.format().rate, source.format().channels) {
  const bool is_pipe = path == kPipe;
  SF_INFO info =
      output_info(is_pipe ? kRaw : format_named(kContainers, lower_case_extension(path)), source.format());
  const int descriptor = is_pipe ? STDOUT_FILENO : pending_.emplace(path).descriptor();
  SNDFILE* file = sf_open_fd(descriptor, SFM_WRITE, &info, SF_FALSE);
  if (file == nullptr) fail("cannot write '{}': {}", path, sf_strerror(nullptr));
  file_.reset(file, sf_close);
  sf_command(file, SFC_SET_CLIPPING, nullptr, SF_TRUE);
}

void AudioWriter::write(std::span<const float> samples) {
  resampler_.process(samples, /*is_last=*/false, ready_);
  write_ready();
}

void AudioWriter::commit() {
  resampler_.process({}, /*is_last=*/true, ready_);
  ready_.resize((source_.frames_read() - frames_written_) * source_.format().channels);
  write_ready();
  file_.reset();
  if (pending_) pending_->commit();
}

void AudioWriter::write_ready() {
  const int64_t channels = source_.format().channels;
  const int64_t frames = std::min(std::ssize(ready_) / channels, source_.frames_read() - frames_written_);
  if (sf_writef_float(file_.get(), ready_.data(), frames) != frames) {
    fail("cannot write '{}': {}", path_, sf_strerror(file_.get()));
  }
  frames_written_ += frames;
  ready_.erase(ready_.begin(), ready_.begin() + frames * channels);
}

}  // namespace weir::cli
