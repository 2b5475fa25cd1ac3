#include "collector/recorder/hang/job_board.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>
#include <utility>

#include "collector/recorder/spool/descriptor.h"

namespace stepscope::recorder {
namespace {

constexpr std::size_t word_bytes = 20;
// The folder may be everybody's, so a name may hide a link or a pipe.
constexpr int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

}  // namespace

JobBoard::JobBoard(std::filesystem::path stem)
    : stem_{std::move(stem)}, next_word_{std::uint64_t{std::random_device{}()} << 32} {}

// Whoever posted last cleans up, so that the others keep what they still need.
JobBoard::~JobBoard() {
  for (std::size_t index = 0; index < topics; ++index) {
    const auto topic = static_cast<Topic>(index);
    if (!posted_.at(index).empty() && read(topic) == posted_.at(index))
      unlink(path_of(topic).c_str());
  }
}

std::filesystem::path JobBoard::path_of(Topic topic) const {
  constexpr std::array<const char*, topics> endings{".progress", ".busy", ".doubt",
                                                    ".hang",     ".told", ".rank0"};
  return stem_.native() + endings.at(static_cast<std::size_t>(topic));
}

std::string JobBoard::read(Topic topic) const {
  // NFS remembers that a name was missing, until it has asked about the folder again.
  const Descriptor folder{open(stem_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  const Descriptor file{open(path_of(topic).c_str(), O_RDONLY | flags)};
  std::string word(word_bytes, ' ');
  return std::cmp_equal(pread(file.get(), word.data(), word_bytes, 0), word_bytes) ? word : "";
}

void JobBoard::post(Topic topic) {
  std::string word = std::to_string(++next_word_);
  word.resize(word_bytes, ' ');
  const Descriptor file{open(path_of(topic).c_str(), O_WRONLY | O_CREAT | flags, 0666)};
  if (std::cmp_not_equal(pwrite(file.get(), word.data(), word_bytes, 0), word_bytes)) return;
  const auto index = static_cast<std::size_t>(topic);
  seen_.at(index) = posted_.at(index) = word;
}

bool JobBoard::has_news(Topic topic) {
  const std::string word = read(topic);
  return !word.empty() && std::exchange(seen_.at(static_cast<std::size_t>(topic)), word) != word;
}

}  // namespace stepscope::recorder
