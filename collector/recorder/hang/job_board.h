#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>

namespace stepscope::recorder {

// How the recorders of one job tell each other what they see while no step ends.
//
// Each topic is a small hidden file in the folder that they share. To post is to write a word into
// it that it has never held, and news is a word that we have not seen. So the cost does not grow
// with the recorders, no clock is compared, and of several that post at once all agree who was
// last. Nothing here throws: a board that cannot be written only has no news.
class JobBoard {
 public:
  enum class Topic : std::uint8_t {
    progress,
    busy,
    doubt,  // We have stored a standstill that needs proof, and will tell the verdict.
    hang,   // The same for one that needs none.
    told,
    first_rank,  // Its recorder shares this board.
  };

  // The files' names begin with `stem`.
  explicit JobBoard(std::filesystem::path stem);
  ~JobBoard();
  JobBoard(const JobBoard&) = delete;
  JobBoard& operator=(const JobBoard&) = delete;

  void post(Topic topic);
  // Whether another has posted since we last asked or posted.
  bool has_news(Topic topic);
  bool has_post(Topic topic) const { return !read(topic).empty(); }

 private:
  static constexpr std::size_t topics = 6;

  std::filesystem::path path_of(Topic topic) const;
  std::string read(Topic topic) const;

  std::filesystem::path stem_;
  std::uint64_t next_word_;
  std::array<std::string, topics> seen_;
  std::array<std::string, topics> posted_;
};

}  // namespace stepscope::recorder
