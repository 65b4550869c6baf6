#include "cli/npz.h"

#include <zip.h>

#include <array>
#include <memory>

#include "base/check.h"

namespace weir::cli {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const std::string& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open '{}': {}", path, cause);
}

/// Reads to the end instead of trusting the stated size, which also has libzip verify the checksum.
SharedBytes read_member(zip_t* archive, int64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive, index, 0),
                                                                  zip_fclose);
  if (!member) fail(ErrorCode::DataLoss, "{}", zip_strerror(archive));
  std::string bytes;
  std::array<char, 1 << 14> buffer{};
  while (const int64_t count = zip_fread(member.get(), buffer.data(), buffer.size())) {
    if (count < 0) fail(ErrorCode::DataLoss, "{}", zip_file_strerror(member.get()));
    check(std::ssize(bytes) < kMaxTensorBytes, "the array is larger than {} bytes", kMaxTensorBytes);
    bytes.append(buffer.data(), count);
  }
  return SharedBytes::from(std::move(bytes));
}

}  // namespace

TensorMap read_npz(const std::string& path) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  TensorMap arrays;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* member = zip_get_name(archive.get(), index, 0);
    std::string_view name = member == nullptr ? "" : member;
    if (!name.ends_with(kMemberSuffix)) continue;
    name.remove_suffix(kMemberSuffix.size());
    try {
      arrays.emplace(name, parse_npy(read_member(archive.get(), index)));
    } catch (const Error& error) {
      throw error.within(format("{}: array '{}'", path, name));
    }
  }
  return arrays;
}

void NpzWriter::append(const std::string& name, const Tensor& rows) {
  try {
    arrays_.try_emplace(name, destination_).first->second.append(rows);
  } catch (const Error& error) {
    throw error.within(format("output '{}'", name));
  }
}

void NpzWriter::commit() {
  Archive archive = open_archive(file_.path(), ZIP_TRUNCATE);
  const auto expect = [&](bool succeeded) {
    if (!succeeded) fail("cannot write '{}': {}", destination_.string(), zip_strerror(archive.get()));
  };
  for (auto& [name, array] : arrays_) {
    zip_source_t* source = zip_source_file(archive.get(), array.finish().path().c_str(), 0, 0);
    expect(source != nullptr);
    const std::string member = format("{}{}", name, kMemberSuffix);
    const int64_t index = zip_file_add(archive.get(), member.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    expect(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  expect(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // Closing has freed it.
  file_.commit();
}

}  // namespace weir::cli
