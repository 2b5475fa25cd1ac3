#include "exporters/formats/output.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/error.h"

namespace stepscope::exporters {
namespace {

constexpr std::size_t piece_bytes = std::size_t{256} << 10;

}  // namespace

class Output::Deflater {
 public:
  Deflater() {
    isal_deflate_init(&stream_);
    stream_.gzip_flag = IGZIP_GZIP;
    stream_.level = 1;
    stream_.level_buf = workspace_.data();
    stream_.level_buf_size = static_cast<std::uint32_t>(workspace_.size());
  }

  void compress(std::span<char> text, bool is_last, const WritePiece& write) {
    stream_.next_in = reinterpret_cast<std::uint8_t*>(text.data());
    stream_.avail_in = static_cast<std::uint32_t>(text.size());
    stream_.end_of_stream = is_last ? 1 : 0;
    while (is_last ? stream_.internal_state.state != ZSTATE_END : stream_.avail_in > 0) {
      stream_.next_out = reinterpret_cast<std::uint8_t*>(packed_.data());
      stream_.avail_out = piece_bytes;
      if (isal_deflate(&stream_) != COMP_OK) throw Error{"cannot compress the output"};
      write({packed_.data(), piece_bytes - stream_.avail_out});
    }
  }

 private:
  isal_zstream stream_{};
  std::vector<std::uint8_t> workspace_ = std::vector<std::uint8_t>(ISAL_DEF_LVL1_DEFAULT);
  std::array<char, piece_bytes> packed_{};
};

Output::Output(WritePiece write, Encoding encoding)
    : write_{std::move(write)},
      deflater_{encoding == Encoding::gzip ? std::make_unique<Deflater>() : nullptr} {}

Output::~Output() = default;

// It starts small, since a job may have thousands of small files.
void Output::pass_on_for(std::size_t size) {
  if (buffer_.size() >= piece_bytes) pass_on(false);
  buffer_.resize(std::max(used_ + size + 1, std::min(4 * buffer_.size(), piece_bytes)));
}

void Output::finish() { pass_on(true); }

void Output::pass_on(bool is_last) {
  if (deflater_) {
    deflater_->compress({buffer_.data(), used_}, is_last, write_);
  } else {
    write_({buffer_.data(), used_});
  }
  used_ = 0;
}

}  // namespace stepscope::exporters
