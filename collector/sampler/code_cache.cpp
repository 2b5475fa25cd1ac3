#include "collector/sampler/code_cache.h"

#include <algorithm>

#include "collector/sampler/python_code.h"

namespace stepscope::sampler {
namespace {

constexpr std::int64_t longest_trust_ns = 60'000'000'000;
constexpr std::int64_t youth_ns = 500'000'000;
constexpr std::size_t most_bytes = std::size_t{8} << 20;
constexpr std::uint64_t most_letters = 1024;
constexpr std::uint64_t largest_line_table = std::uint64_t{1} << 20;
constexpr std::size_t most_compared_bytes = 512;

}  // namespace

std::uint32_t Code::line_at(std::int64_t offset) {
  auto& [known, line] = recent_lines_[static_cast<std::size_t>(offset) / 2 % recent_lines_.size()];
  if (line == 0 || known != offset) {
    known = offset;
    line = sampler::line_at(minor_, contents_[2].bytes, head_.first_line, offset);
  }
  return line;
}

std::int64_t Code::trust_ns(const Occasion& occasion) const {
  const std::int64_t age_ns = checked_ns_ - first_read_ns_;
  if (occasion.is_lasting && (is_passing_ || age_ns < youth_ns)) return 0;
  return is_passing_ ? std::min(age_ns / 4, longest_trust_ns / 30)
                     : std::min(2 * age_ns, longest_trust_ns);
}

Code* CodeCache::find(Address address, const Occasion& occasion) {
  const std::int64_t now_ns = occasion.now_ns;
  auto found = known_.find(address);
  if (found != known_.end()) {
    Code& code = found->second;
    if (now_ns - code.checked_ns_ <= code.trust_ns(occasion)) return &code;
  }
  if (found == known_.end() || !is_unchanged(address, found->second)) {
    std::optional<Code> code = read(address);
    if (!code) return nullptr;
    code->first_read_ns_ = now_ns;
    bytes_ += sizeof(Code) + code->file_.size() + code->name_.size();
    for (const Code::Content& content : code->contents_) bytes_ += content.bytes.size();
    found = known_.insert_or_assign(address, std::move(*code)).first;
  }
  found->second.checked_ns_ = now_ns;
  return &found->second;
}

void CodeCache::trim() {
  if (bytes_ < most_bytes) return;
  known_.clear();
  bytes_ = 0;
}

std::size_t CodeCache::head_size() const {
  const auto& code = layout_->code;
  return std::max({code.file, code.name, code.lines, code.first_line}) + sizeof(Address);
}

std::optional<Code::Head> CodeCache::head_in(std::string_view bytes) const {
  if (field<Address>(bytes, layout_->type_of_object) != code_type_) return std::nullopt;
  return Code::Head{.file = field<Address>(bytes, layout_->code.file),
                    .name = field<Address>(bytes, layout_->code.name),
                    .lines = field<Address>(bytes, layout_->code.lines),
                    .first_line = field<std::int32_t>(bytes, layout_->code.first_line)};
}

std::optional<Code> CodeCache::read(Address address) {
  const auto head = head_in(memory_->bytes_at(address, head_size()).value_or(""));
  if (!head) return std::nullopt;
  Code code;
  code.minor_ = layout_->minor;
  code.head_ = *head;
  // The last look makes sure that the strings were still the code's own, and no other value's.
  const bool is_whole = read_text(head->file, code.contents_[0], code.file_) &&
                        read_text(head->name, code.contents_[1], code.name_) &&
                        read_bytes(head->lines, code.contents_[2]) && is_unchanged(address, code);
  if (!is_whole) return std::nullopt;
  code.is_passing_ = code.name_ == "<module>" || code.file_.starts_with('<');
  // The last "): " of a frame's text ends its place.
  for (std::size_t at = 0; (at = code.name_.find("): ", at)) != std::string::npos;)
    code.name_[at + 2] = '_';
  return code;
}

bool CodeCache::read_text(Address address, Code::Content& content, std::string& text) {
  const auto head = memory_->bytes_at(address, layout_->text.ascii_data);
  if (!head) return false;
  const auto letters = layout_->letters_of(field<std::uint32_t>(*head, layout_->text.state));
  if (!letters) {
    // Some importers give a subclass of str as the file, whose letters lie elsewhere.
    text = "<unknown>";
    content.address = address;
    return true;
  }
  const auto length = std::min(field<std::uint64_t>(*head, layout_->text.length), most_letters);
  auto bytes = memory_->bytes_at(address + letters->data, length * letters->width);
  if (!bytes) return false;
  content = {address + letters->data, std::move(*bytes)};
  text = letters_as_utf8(content.bytes, letters->width);
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return true;
}

bool CodeCache::read_bytes(Address address, Code::Content& content) {
  const auto size = memory_->value_at<std::uint64_t>(address + layout_->bytes.size);
  if (!size) return false;
  content.address = address + layout_->bytes.data;
  auto bytes = memory_->bytes_at(content.address, std::min(*size, largest_line_table));
  if (bytes) content.bytes = std::move(*bytes);
  return bytes.has_value();
}

bool CodeCache::is_unchanged(Address address, const Code& code) {
  scratch_.resize(code.contents_.size() * most_compared_bytes + head_size());
  std::array<Piece, 4> pieces;
  char* into = scratch_.data();
  for (std::size_t at = 0; at < code.contents_.size(); ++at, into += most_compared_bytes) {
    const Code::Content& content = code.contents_[at];
    pieces[at] = {content.address, std::min(content.bytes.size(), most_compared_bytes), into};
  }
  pieces.back() = {address, head_size(), into};
  if (memory_->read(pieces) != pieces.size() || head_in({into, head_size()}) != code.head_)
    return false;
  for (std::size_t at = 0; at < code.contents_.size(); ++at) {
    if (std::memcmp(pieces[at].into, code.contents_[at].bytes.data(), pieces[at].size) != 0)
      return false;
  }
  return true;
}

}  // namespace stepscope::sampler
