#include "base/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>

#include "base/error.h"

namespace stepscope::inline base {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const fs::path& target, int error_number) {
  throw Error{target, std::string{"cannot write: "} + std::strerror(error_number)};
}

bool is_stream(const fs::path& target) {
  std::error_code unknown;
  return fs::is_other(target, unknown);
}

void write_bytes(const fs::path& path, const std::function<void(const WritePiece&)>& make,
                 const fs::path& target) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(path.c_str(), "wbe"),
                                                       std::fclose};
  if (!file) fail(target, errno);
  make([&](std::string_view piece) {
    if (std::fwrite(piece.data(), 1, piece.size(), file.get()) != piece.size()) fail(target, errno);
  });
  if (std::fclose(file.release()) != 0) fail(target, errno);
}

}  // namespace

fs::path past_links(fs::path path) {
  constexpr int most_links = 40;
  std::error_code error;
  for (int link = 0; link < most_links && fs::is_symlink(path, error); ++link) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

OutputFile::OutputFile(fs::path target)
    : target_{std::move(target)}, resolved_{past_links(target_)} {
  std::error_code unknown;
  if (fs::is_directory(resolved_, unknown) || !resolved_.has_filename()) fail(target_, EISDIR);
  if (is_stream(target_)) throw Error{target_, "cannot write: not a regular file"};
  // A rename would replace even a file that its owner has made read-only.
  if (access(resolved_.c_str(), W_OK) != 0 && errno != ENOENT) fail(target_, errno);

  // A command may have thousands at once, which must not each try the names of all before.
  static std::atomic<std::int64_t> next_number;
  while (true) {
    partial_ = resolved_.parent_path() / (".stepscope-" + std::to_string(getpid()) + '-' +
                                          std::to_string(next_number++) + ".partial");
    const int descriptor = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      close(descriptor);
      return;
    }
    if (errno != EEXIST) fail(target_, errno);
  }
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

void OutputFile::commit() {
  std::error_code ignored;
  if (const fs::file_status old = fs::status(resolved_, ignored); fs::exists(old)) {
    fs::permissions(partial_, old.permissions(), ignored);
  }
  if (std::rename(partial_.c_str(), resolved_.c_str()) != 0) fail(target_, errno);
  partial_.clear();
}

void check_writable(const fs::path& target) {
  if (!is_stream(target)) const OutputFile trial{target};
}

void write_file(const fs::path& target, std::string_view content) {
  write_pieces(target, [content](const WritePiece& write) { write(content); });
}

void write_pieces(const fs::path& target, const std::function<void(const WritePiece&)>& make) {
  if (is_stream(target)) {
    write_bytes(target, make, target);
    return;
  }
  OutputFile file{target};
  write_bytes(file.path(), make, target);
  file.commit();
}

}  // namespace stepscope::inline base
