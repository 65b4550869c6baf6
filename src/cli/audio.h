#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/files.h"
#include "cli/resampler.h"

struct sf_private_tag;

namespace weir::cli {

/// The path that stands for standard input or output.
inline constexpr std::string_view kPipe = "-";

struct AudioOptions {
  /// What the model expects, and the rate of raw audio. Zero for the file's own.
  int rate = 0;
  /// One of `raw_encodings()`, or empty if the audio has a header.
  std::string raw_encoding;
  int raw_channels = 1;
};

struct AudioFormat {
  int rate = 0;
  int channels = 0;
  int encoding = 0;  ///< libsndfile's subtype.
};

std::vector<std::string> raw_encodings();

using SoundFile = std::shared_ptr<sf_private_tag>;

/// Reads interleaved samples at the model's rate.
class AudioReader {
 public:
  AudioReader(const std::string& path, const AudioOptions& options);

  /// The next `frames` frames, or fewer at the end.
  std::vector<float> read(int64_t frames);

  const AudioFormat& format() const { return format_; }
  int model_rate() const { return model_rate_; }
  /// Whether the audio comes through a pipe, so that reading ahead would hold results back.
  bool is_live() const { return is_live_; }
  /// At the file's rate.
  int64_t frames_read() const { return frames_read_; }
  /// From 0 to 1. Always 0 if the length is not known.
  double progress() const;

 private:
  SoundFile open(const std::string& path, const AudioOptions& options);

  std::string path_;
  AudioFormat format_;
  int64_t stated_frames_ = 0;
  bool is_live_ = false;
  SoundFile file_;
  int model_rate_;
  Resampler resampler_;
  std::vector<float> ready_;
  int64_t frames_read_ = 0;
  bool has_ended_ = false;
};

/// Writes interleaved samples, given at the model's rate, with the rate, encoding and length of `source`.
class AudioWriter {
 public:
  /// The extension chooses the container. A pipe gets no header.
  AudioWriter(const std::string& path, const AudioReader& source);

  static bool knows_extension(const std::string& path);

  void write(std::span<const float> samples);
  void commit();

 private:
  void write_ready();

  std::string path_;
  const AudioReader& source_;
  std::optional<PendingFile> pending_;
  SoundFile file_;
  Resampler resampler_;
  std::vector<float> ready_;
  int64_t frames_written_ = 0;
};

}  // namespace weir::cli
