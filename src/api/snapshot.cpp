// The format is described in docs/streams.md.

#include <bit>
#include <cstring>

#include "api/stream_impl.h"
#include "base/check.h"
#include "kernels/checksum.h"

namespace weir {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "WEIRSNAP";
constexpr uint32_t kVersion = 1;

template <class T>
void put(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_text(std::string& bytes, std::string_view text) {
  put<uint64_t>(bytes, text.size());
  bytes += text;
}

template <class... Args>
[[noreturn]] void refuse_damaged(std::string_view reason, const Args&... arguments) {
  fail(ErrorCode::DataLoss, "the snapshot is damaged: {}", format(reason, arguments...));
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) refuse_damaged("it ends too soon");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T get() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return take(get<uint64_t>()); }

 private:
  std::string_view rest_;
};

/// One variable as a snapshot holds it.
struct Entry {
  std::string_view name;
  bool is_unsettled = false;
  DType dtype = DType::Unknown;
  Dims shape;
  std::string_view data;

  static Entry read(Reader& reader) {
    Entry entry{reader.text(), reader.get<uint8_t>() != 0};
    const std::optional<DType> dtype = dtype_from_name(reader.text());
    if (!dtype || *dtype > DType::String) refuse_damaged("'{}' has no valid element type", entry.name);
    entry.dtype = *dtype;
    for (int rank = reader.get<uint8_t>(); rank > 0; --rank) {
      entry.shape.push_back(reader.get<int64_t>());
      if (entry.shape.back() < 0) refuse_damaged("'{}' has a negative dimension", entry.name);
    }
    entry.data = reader.text();
    return entry;
  }

  bool fits_in(const Tensor& place) const {
    return is_numeric(dtype) && dtype != DType::Bool && place.dtype() == dtype && place.shape() == shape &&
           place.is_dense() && place.byte_size() == data.size();
  }

  Tensor to_tensor() const {
    if (dtype == DType::Unknown) return {};
    if (dtype != DType::String) return Tensor::from_bytes(dtype, shape, data);
    std::vector<std::string> strings;
    for (Reader reader(data); !reader.at_end();) strings.emplace_back(reader.text());
    return Tensor::from_strings(shape, strings);
  }
};

void put_value(std::string& bytes, std::string_view name, const Tensor& value) {
  if (value.dtype() > DType::String) unsupported("a snapshot of '{}', which holds a list or a table,", name);
  put_text(bytes, dtype_name(value.dtype()));
  put(bytes, static_cast<uint8_t>(value.rank()));
  for (const int64_t dim : value.shape()) put(bytes, dim);
  if (value.dtype() != DType::String) return put_text(bytes, {value.data<char>(), value.byte_size()});
  std::string strings;
  for (const std::string_view string : value.values<std::string_view>()) put_text(strings, string);
  put_text(bytes, strings);
}

/// Checks all that comes before the entries, and returns a reader of those.
Reader open(std::string_view snapshot, Model::Impl& model, size_t entries) {
  if (!snapshot.starts_with(kMagic))
    fail(ErrorCode::DataLoss, "the bytes are not a snapshot of a Weir stream");
  Reader whole(snapshot.substr(kMagic.size()));
  const auto version = whole.get<uint32_t>();
  const std::string_view covered = snapshot.substr(0, snapshot.size() - sizeof(uint32_t));
  if (covered.size() < kMagic.size() + sizeof version ||
      Reader(snapshot.substr(covered.size())).get<uint32_t>() != crc32c(covered)) {
    refuse_damaged("its checksum does not match");
  }
  if (version != kVersion) unsupported("a snapshot of version {}", version);
  Reader reader(covered.substr(kMagic.size() + sizeof version));
  const auto fingerprint = reader.get<uint64_t>();
  const std::string_view name = reader.text();
  check(fingerprint == model.fingerprint(), "the snapshot is of another model, '{}'", name);
  const auto count = reader.get<uint32_t>();
  check(count == entries, "the snapshot holds {} variables, but this stream has {}", count, entries);
  return reader;
}

}  // namespace

std::string Stream::snapshot() const {
  Model::Impl& model = impl_->shared();
  std::string bytes(kMagic);
  put(bytes, kVersion);
  put(bytes, model.fingerprint());
  put_text(bytes, model.interface.file->name);
  put(bytes, static_cast<uint32_t>(impl_->state.size()));
  for (const size_t i : model.state_by_name) {
    put_text(bytes, model.all_state_ports[i].name);
    put<uint8_t>(bytes, i < impl_->is_unsettled.size() && impl_->is_unsettled[i] ? 1 : 0);
    put_value(bytes, model.all_state_ports[i].name, impl_->state[i].dense());
  }
  put(bytes, crc32c(bytes));
  return bytes;
}

void Stream::restore(std::string_view snapshot) {
  Model::Impl& model = impl_->shared();
  Tensors& state = impl_->state;
  const Reader entries = open(snapshot, model, state.size());

  // All that can fail comes first: the checks, and the values that do not fit in place.
  Tensors replacements;
  Reader reader = entries;
  for (const size_t index : model.state_by_name) {
    const Entry entry = Entry::read(reader);
    const Port& port = model.all_state_ports[index];
    check(entry.name == port.name, "the snapshot holds the state '{}' where this stream has '{}'", entry.name,
          port.name);
    if (entry.fits_in(state[index])) continue;
    replacements.push_back(entry.to_tensor());
    if (replacements.back() || index < model.interface.pairs.size()) {
      Interface::check_input({port}, replacements.back(), "state");
    }
  }

  if (model.start_depends_on_inputs()) impl_->is_unsettled.assign(model.interface.pairs.size(), false);
  reader = entries;
  auto replacement = replacements.begin();
  for (const size_t index : model.state_by_name) {
    const Entry entry = Entry::read(reader);
    if (entry.fits_in(state[index])) {
      entry.data.copy(state[index].data<char>(), entry.data.size());
    } else {
      state[index] = std::move(*replacement++);
    }
    if (index < impl_->is_unsettled.size()) impl_->is_unsettled[index] = entry.is_unsettled;
  }
}

}  // namespace weir
