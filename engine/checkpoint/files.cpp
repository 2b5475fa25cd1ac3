#include "engine/checkpoint/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>

namespace stepscope::checkpoint {
namespace {

void expect(bool succeeded) {
  if (!succeeded) throw std::system_error{errno, std::generic_category()};
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) {
  struct stat status{};
  expect(::stat(path.c_str(), &status) == 0);
  if (!S_ISREG(status.st_mode)) throw std::runtime_error{"it is not a file"};
  file_.reset(std::fopen(path.c_str(), "rbe"));
  expect(file_ != nullptr);
  unread_bytes_ = status.st_size;
}

void InputFile::read(std::span<std::byte> bytes) {
  if (!bytes.empty() && std::fread(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
    expect(std::ferror(file_.get()) == 0);
    throw std::runtime_error{"it is cut short"};
  }
  unread_bytes_ -= std::ssize(bytes);
}

OutputFile::OutputFile(const std::filesystem::path& target)
    : target_{std::filesystem::weakly_canonical(target)},  // A symbolic link stays one.
      partial_{target_.string() + ".partial-" + std::to_string(std::random_device{}())} {
  // Renaming would put a file in the place of a device or a pipe.
  std::error_code unknown;
  const auto status = std::filesystem::status(target_, unknown);
  if (exists(status) && !is_regular_file(status)) throw std::runtime_error{"it is not a file"};
  file_.reset(std::fopen(partial_.c_str(), "wbxe"));
  expect(file_ != nullptr);
  if (exists(status)) std::filesystem::permissions(partial_, status.permissions(), unknown);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) ::unlink(partial_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  expect(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
}

void OutputFile::commit() {
  expect(std::fflush(file_.get()) == 0);
  expect(::fsync(::fileno(file_.get())) == 0);  // Or a power cut could leave an empty target.
  expect(std::rename(partial_.c_str(), target_.c_str()) == 0);
  file_.reset();
}

}  // namespace stepscope::checkpoint
