#include "trace/store/retention/stack_folder.h"

#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "trace/store/retention/age_cell.h"
#include "trace/store/row_decoder.h"
#include "trace/store/stacks/coarse_stacks.h"

namespace stepscope::trace {
namespace {

using std::to_string;

constexpr std::int64_t row_bytes = 50;
// More would keep the recorder from its spools.
constexpr std::int64_t most_rows_at_once = 1 << 16;
constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();
// At first a cell is a 64th of its age wide, and about a second at least.
constexpr int resolution_bits = 6;
constexpr std::int64_t narrowest_cell_ns = 1'000'000'000;
constexpr int most_widenings = resolution_bits + AgeCells::most_halvings;
// Too many rows are no reason to keep fewer stacks than this, which would say nothing.
constexpr std::size_t fewest_stacks = 16;
// A thread without a sample for so long has ended.
constexpr std::int64_t longest_silence_ns = 10'000'000'000;

AgeCells cells_after(int widenings, std::int64_t now_ns) {
  const std::int64_t resolution = 1 << std::max(resolution_bits - widenings, 0);
  return {now_ns, resolution, std::max(widenings - resolution_bits, 0),
          resolution * narrowest_cell_ns};
}

std::vector<StackFold::Row> fold_rows(std::span<const StackFold::Row> rows) {
  StackFold fold;
  for (const StackFold::Row& row : rows) fold.add(row);
  return std::move(fold).finish();
}

// Between the file's ids of texts and those of a StackTexts.
class TextIds {
 public:
  explicit TextIds(Database& database) : select_{database, "SELECT value FROM text WHERE id = ?"} {}

  TextId read(TextId stored) {
    const auto [known, is_new] = by_stored_.try_emplace(stored);
    if (is_new) {
      select_.bind(0, static_cast<std::int64_t>(stored));
      known->second = texts.add(select_.next_row() ? select_.text(0) : "");
      select_.reset();
      stored_.try_emplace(known->second, stored);
    }
    return known->second;
  }

  // Gives the row the file's id of its text, which is written if it is only a caller's.
  void store(StackSample& row, Catalog& catalog, StoredNames& names) {
    const auto [known, is_new] = stored_.try_emplace(row.stack);
    if (is_new) {
      row.stack = catalog.intern(texts[row.stack]);
      known->second = (row = names.store(row)).stack;
    } else {
      row.stack = known->second;
      names.store_again(row);
    }
  }

  StackTexts texts;

 private:
  Statement select_;
  std::unordered_map<TextId, TextId> by_stored_;
  std::unordered_map<TextId, TextId> stored_;
};

}  // namespace

void StackFolder::Load::add(TextId text, std::size_t size) {
  ++rows;
  if (++uses[text] == 1) text_bytes += static_cast<std::int64_t>(size);
}

void StackFolder::Load::remove(TextId text, std::size_t size) {
  --rows;
  if (--uses[text] > 0) return;
  uses.erase(text);
  text_bytes -= static_cast<std::int64_t>(size);
}

std::int64_t StackFolder::Load::bytes() const { return rows * row_bytes + text_bytes; }

void StackFolder::see(const StackSample& sample, TextId stored_stack) {
  all_.add(stored_stack, (*catalog_)[sample.stack].size());
  const std::int64_t end_ns =
      catalog_->sources[catalog_->source_of(sample)].clock_base_ns + sample.end_ns();
  now_ns_ = std::max(now_ns_, ends_ns_[sample.thread] = end_ns);
}

// The thread that trains keeps its samples, even once it has ended.
bool StackFolder::may_join(ThreadId id) const {
  const Thread& thread = catalog_->threads[id];
  const bool may_train = thread.tid == thread.pid && stepping_sources_.contains(thread.source);
  return !may_train && ends_ns_.at(id) < now_ns_ - longest_silence_ns;
}

// On the rank's first source, since a row of health for each worker would never go.
void StackFolder::note_folded(std::int64_t rank, std::int64_t rows) {
  std::ranges::find(catalog_->sources, rank, &Source::rank)
      ->note(HealthCause::stacks_folded, rows,
             "to fit the size limit, old samples of stacks are added up over stretches of time");
}

StackFolder::Piece StackFolder::fold_piece(std::int64_t after_row, std::int64_t last_row,
                                           std::int64_t most_rows, std::int64_t most_text_bytes) {
  const AgeCells cells = cells_after(widenings_, now_ns_);
  const RowDecoder decoder = RowDecoder::verbatim();
  const auto source_of = [this](const StackSample& row) -> const Source& {
    return catalog_->sources[catalog_->source_of(row)];
  };
  TextIds ids{*database_};
  StackFold fold;
  std::vector<std::int64_t> places;
  std::map<std::int64_t, std::int64_t> gone_by_rank;
  const std::string table = " FROM stack_sample WHERE rowid > " + to_string(after_row);
  for (Statement rows{*database_, "SELECT " + column_names<StackSample>() + ", rowid" + table +
                                      " AND rowid <= " + to_string(last_row) +
                                      " ORDER BY rowid LIMIT " + to_string(most_rows)};
       rows.next_row();) {
    StackSample row;
    decoder.decode(rows, row);
    places.push_back(rows.integer(decltype(table_of<StackSample>)::column_count));
    const TextId stored = std::exchange(row.stack, ids.read(row.stack));
    all_.remove(stored, ids.texts[row.stack].size());
    if (places.back() <= last_folded_row_) folded_.remove(stored, ids.texts[row.stack].size());
    ++gone_by_rank[source_of(row).rank];
    row.start_ns += source_of(row).clock_base_ns;
    fold.add({row, cells.of(row.start_ns)});
  }
  if (places.empty()) return {.last_row = last_row};

  std::vector<StackFold::Row> rows = std::move(fold).finish();
  if (most_text_bytes != no_limit) {
    ids.texts.keep_within(most_text_bytes, rows, *catalog_);
    join_threads(rows, *catalog_, [this](ThreadId thread) { return may_join(thread); });
    rows = fold_rows(rows);
  }

  const std::string piece = table + " AND rowid <= " + to_string(places.back());
  names_->release<StackSample>(piece);
  database_->execute("DELETE" + piece);
  Insert<StackSample> insert{*database_, at_given_places};
  for (std::size_t at = 0; at < rows.size(); ++at) {
    StackSample& row = rows[at].sample;
    const std::size_t size = ids.texts[row.stack].size();
    --gone_by_rank[source_of(row).rank];
    row.start_ns -= source_of(row).clock_base_ns;
    ids.store(row, *catalog_, *names_);
    insert(static_cast<std::size_t>(places[at]), row);
    for (Load* load : {&all_, &folded_}) load->add(row.stack, size);
  }
  for (const auto& [rank, count] : gone_by_rank) note_folded(rank, count);
  return {places.back(), std::ssize(places)};
}

bool StackFolder::coarsen(std::int64_t third_bytes) {
  const bool rows_crowd = folded_.rows * row_bytes > third_bytes;
  if (rows_crowd && widenings_ < most_widenings) {
    ++widenings_;
    return true;
  }
  const bool texts_crowd =
      folded_.text_bytes > third_bytes || (rows_crowd && folded_.uses.size() > fewest_stacks);
  if (!texts_crowd || third_bytes >> text_halvings_ == 0) return false;
  ++text_halvings_;
  return true;
}

// A burst or a full disk may have left it coarser than it has to be.
void StackFolder::refine(std::int64_t third_bytes) {
  if (folded_.rows * row_bytes >= third_bytes / 3) return;
  if (text_halvings_ == 0) {
    widenings_ = std::max(widenings_ - 1, 0);
  } else if (folded_.text_bytes < third_bytes / 3) {
    --text_halvings_;
  }
}

bool StackFolder::fold(std::int64_t room_bytes) {
  const std::int64_t third_bytes = room_bytes / 3;
  const std::int64_t bytes_before = bytes();
  const std::int64_t oldest_rows = std::min((all_.rows - folded_.rows) / 2, most_rows_at_once);
  const bool has_overflow = oldest_rows > 0 && bytes() - folded_.bytes() > third_bytes;
  if (has_overflow)
    last_folded_row_ = fold_piece(last_folded_row_, no_limit, oldest_rows, no_limit).last_row;

  const Piece swept =
      fold_piece(swept_row_, last_folded_row_, most_rows_at_once, third_bytes >> text_halvings_);
  swept_row_ = swept.rows == most_rows_at_once ? swept.last_row : 0;
  if (swept_row_ == 0) {
    is_coarsest_ = !coarsen(third_bytes) && folded_.bytes() > 2 * third_bytes;
    if (has_overflow) refine(third_bytes);
  }
  return has_overflow || bytes() < bytes_before ||
         (!is_coarsest_ && folded_.bytes() > 2 * third_bytes);
}

}  // namespace stepscope::trace
