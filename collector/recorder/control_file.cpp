#include "collector/recorder/control_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <new>

#include "collector/recorder/bytes.h"

namespace stepscope::recorder {

namespace fs = std::filesystem;

std::unique_ptr<ControlFile> ControlFile::create(const fs::path& folder, const fs::path& trace) {
  // It gets its name once it is locked and filled in.
  const fs::path draft = folder / "draft";
  auto made = std::make_unique<ControlFile>(
      ::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const int file = made->file_.get();
  if (flock(file, LOCK_EX | LOCK_NB) != 0 ||
      posix_fallocate(file, 0, sizeof(spool::Control)) != 0 || !made->map()) {
    return nullptr;
  }
  auto* control = new (made->control_) spool::Control;
  std::error_code unknown;
  fs::absolute(trace, unknown).native().copy(control->trace, sizeof control->trace - 1);
  if (std::rename(draft.c_str(), (folder / spool::control_name).c_str()) != 0) return nullptr;
  return made;
}

std::unique_ptr<ControlFile> ControlFile::open(const fs::path& folder) {
  auto found = std::make_unique<ControlFile>(
      ::open((folder / spool::control_name).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (fstat(found->file_.get(), &status) != 0 || status.st_uid != geteuid() ||
      status.st_size != sizeof(spool::Control) || !found->map() ||
      found->control_->magic != spool::control_magic) {
    return nullptr;
  }
  return found;
}

bool ControlFile::map() {
  void* mapping =
      mmap(nullptr, sizeof(spool::Control), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (mapping != MAP_FAILED) control_ = static_cast<spool::Control*>(mapping);
  return control_ != nullptr;
}

ControlFile::~ControlFile() {
  if (control_ != nullptr) munmap(control_, sizeof *control_);
}

fs::path ControlFile::trace() const { return text_in(control_->trace); }

bool ControlFile::has_recorder() const { return flock(file_.get(), LOCK_SH | LOCK_NB) != 0; }

void ControlFile::touch() const { futimens(file_.get(), nullptr); }

std::vector<trace::StepRange> requests_in(const spool::Plan& plan) {
  std::vector<trace::StepRange> ranges;
  for (const spool::Request request : plan.requests) {
    if (request.end() > request.first()) ranges.push_back({request.first(), request.end() - 1});
  }
  return ranges;
}

}  // namespace stepscope::recorder
