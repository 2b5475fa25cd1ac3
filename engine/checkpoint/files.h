// Files whose errors are exceptions that give the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>

namespace stepscope::checkpoint {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  std::int64_t unread_bytes() const { return unread_bytes_; }
  void read(std::span<std::byte> bytes);

 private:
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::int64_t unread_bytes_ = 0;
};

// Written beside its target, which stays as it is until `commit`.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& target);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace stepscope::checkpoint
