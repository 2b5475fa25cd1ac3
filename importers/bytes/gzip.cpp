#include <isa-l/igzip_lib.h>

#include <vector>

#include "importers/bytes/layer.h"

namespace stepscope::importers::bytes {
namespace {

constexpr std::string_view gzip_magic = "\x1f\x8b";

class Gzip final : public Layer {
 public:
  explicit Gzip(std::unique_ptr<Layer> below) : below_{std::move(below)} {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  bool is_cut_off() const override { return is_cut_off_ || below_->is_cut_off(); }

 private:
  std::size_t produce(std::span<char> buffer) override {
    state_.next_out = reinterpret_cast<std::uint8_t*>(buffer.data());
    state_.avail_out = buffer.size();
    while (state_.avail_out > 0 && !is_done_) {
      const bool has_input = refill();
      if (state_.block_state == ISAL_BLOCK_FINISH) {
        // Files that were joined with cat go on with another gzip member.
        is_done_ = !has_input || static_cast<char>(*state_.next_in) != gzip_magic.front();
        if (is_done_) break;
        isal_inflate_reset(&state_);
        state_.crc_flag = ISAL_GZIP;
      }
      const std::uint32_t room = state_.avail_out;
      const bool failed = isal_inflate(&state_) < 0;
      const bool starved =
          !has_input && state_.avail_out == room && state_.block_state != ISAL_BLOCK_FINISH;
      if (failed || starved) is_done_ = is_cut_off_ = true;
    }
    return buffer.size() - state_.avail_out;
  }

  bool refill() {
    if (state_.avail_in == 0) {
      state_.next_in = reinterpret_cast<std::uint8_t*>(compressed_.data());
      state_.avail_in = below_->read(compressed_);
    }
    return state_.avail_in > 0;
  }

  std::unique_ptr<Layer> below_;
  inflate_state state_{};
  std::vector<char> compressed_ = std::vector<char>(std::size_t{256} << 10);
  bool is_done_ = false;
  bool is_cut_off_ = false;
};

}  // namespace

std::unique_ptr<Layer> inflated(std::unique_ptr<Layer> below) {
  if (!below->head().starts_with(gzip_magic)) return below;
  return std::make_unique<Gzip>(std::move(below));
}

}  // namespace stepscope::importers::bytes
