// A claim says "this is in use" to other processes, on any file system. It is a small file that its
// holder locks, signs with its identity, and touches now and then. Whether a holder is still there
// is judged by the best evidence that there is:
//
//   1. A lock that is held says yes.
//   2. A signature from this machine and container names a process, which runs or has ended.
//   3. A free lock on a local disk says no.
//   4. Otherwise the holder may be on another host, whose locks we may not see. It is taken to be
//      there until the file has gone untouched for too long. That host's clock may be minutes from
//      ours, so a file that only looks old is first watched for a sign of life.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace stepscope::trace {

class Claim {
 public:
  // For how long a holder elsewhere may leave the file untouched.
  struct Patience {
    std::chrono::seconds in_all;
    // If not, nothing would come of watching it, and it gets all that time from our first look.
    bool is_renewed;
  };
  static constexpr Patience usual_patience{std::chrono::seconds{120}, true};

  // Null if another holds it. Throws std::system_error if the file cannot be made.
  static std::unique_ptr<Claim> take(const std::filesystem::path& path,
                                     Patience patience = usual_patience);
  static bool is_held(const std::filesystem::path& path);
  // The same without watching: while there is doubt, it says yes.
  static bool may_be_held(const std::filesystem::path& path);
  // A text that no other holder has. Empty if the claim is not signed.
  static std::string holder_of(const std::filesystem::path& path);
  // What its holder has last posted.
  static std::string notice_in(const std::filesystem::path& path);
  // Whether it was signed on another host, or before this one was restarted.
  static bool is_from_elsewhere(const std::filesystem::path& path);

  Claim(std::filesystem::path path, int descriptor) : path_{std::move(path)}, file_{descriptor} {}
  // Removes the file.
  ~Claim();
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  // Makes the calling process the holder, after a fork.
  void sign() const;
  // A short line for others to read.
  void post(std::string_view notice) const;
  // Call it often. It touches the file once a second at most.
  void renew();
  // False once the file has been removed or replaced.
  bool is_in_place() const;

 private:
  std::filesystem::path path_;
  int file_;
  bool is_ours_ = false;
  std::chrono::steady_clock::time_point next_renewal_;
};

// Whether no other host can be using the folder.
bool is_on_a_local_disk(const std::filesystem::path& folder);

// ".run.sqlite.PURPOSE", beside the file that `trace` names or links to.
std::filesystem::path claim_path(const std::filesystem::path& trace, const char* purpose);

// The claim that whoever writes, moves or replaces a trace holds. Null if another does. Throws an
// Error that names the trace if its folder cannot be written.
std::unique_ptr<Claim> claim_for_writing(const std::filesystem::path& trace);
bool is_being_written(const std::filesystem::path& trace);
bool may_be_written(const std::filesystem::path& trace);

}  // namespace stepscope::trace
