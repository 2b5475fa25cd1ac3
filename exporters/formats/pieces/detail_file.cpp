#include "exporters/formats/pieces/detail_file.h"

#include <cerrno>
#include <cstring>
#include <string>

#include "base/error.h"
#include "base/scratch_file.h"

namespace stepscope::exporters {

DetailFile::DetailFile() {
  // It loses its name at once, so nothing is left of it however the program ends.
  const ScratchFile scratch;
  folder_ = scratch.path().parent_path();
  file_.open(scratch.path(), std::ios::in | std::ios::out | std::ios::binary);
  check();
}

void DetailFile::shift(trace::SourceId source, std::int64_t by_ns) {
  DetailTypes::for_each([&]<class Event>() {
    for (Chunk<Event>& chunk : std::get<Chunks<Event>>(by_source_[source])) {
      chunk.time = {chunk.time.start_ns + by_ns, chunk.time.end_ns + by_ns};
      chunk.last_start_ns += by_ns;
      chunk.shift_ns += by_ns;
    }
  });
}

std::streamoff DetailFile::write(std::span<const std::byte> bytes) {
  file_.seekp(size_).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush();
  check();
  size_ += std::ssize(bytes);
  return size_ - std::ssize(bytes);
}

void DetailFile::read(std::streamoff offset, std::span<std::byte> bytes) const {
  file_.seekg(offset).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  check();
}

void DetailFile::check() const {
  if (file_) return;
  throw Error{folder_, std::string{"cannot keep the events of a long trace here: "} +
                           std::strerror(errno) + "; TMPDIR chooses another folder"};
}

}  // namespace stepscope::exporters
