#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>

#include "trace/store/retention/stored_names.h"
#include "trace/store/sqlite.h"

namespace stepscope::trace {

// Folds the old samples of stacks in a trace that is being written, and loses no weight.
//
// The table has the folded rows first and the whole ones after them, and the last row is always
// whole. The room is shared in thirds: whole rows, folded rows, and the texts of those. Whole rows
// that overflow are folded, the oldest first. A sweep goes through the folded rows again and again,
// a piece in each call, since their cells widen as they age. Each sweep ends by making the next
// coarser or finer: first through the width of the cells, then through the bytes of text, which
// rare stacks save by giving way to their callers. A piece's new rows take the places of its first
// old ones, so the order lasts.
class StackFolder {
 public:
  StackFolder(Database& database, Catalog& catalog, StoredNames& names)
      : database_{&database}, catalog_{&catalog}, names_{&names} {}

  // Call it with each row that is added. `stored_stack` is the file's id of its text.
  void see(const StackSample& sample, TextId stored_stack);
  void see(const Step& step) { stepping_sources_.insert(step.source); }

  // About how much the rows and their texts take.
  std::int64_t bytes() const { return all_.bytes(); }
  // Goes a little way towards that size. Returns false if it can go no further.
  bool fold(std::int64_t room_bytes);

 private:
  // Some rows, and how many of them have each text.
  struct Load {
    void add(TextId text, std::size_t size);
    void remove(TextId text, std::size_t size);
    std::int64_t bytes() const;

    std::int64_t rows = 0;
    std::int64_t text_bytes = 0;
    std::unordered_map<TextId, std::int64_t> uses;
  };
  struct Piece {
    std::int64_t last_row = 0;
    std::int64_t rows = 0;
  };

  // Of the rows after one place up to another, folds the first so many.
  Piece fold_piece(std::int64_t after_row, std::int64_t last_row, std::int64_t most_rows,
                   std::int64_t most_text_bytes);
  // These two are for the next sweep. The first returns false if it need not or cannot be coarser.
  bool coarsen(std::int64_t third_bytes);
  void refine(std::int64_t third_bytes);
  bool may_join(ThreadId id) const;
  void note_folded(std::int64_t rank, std::int64_t rows);

  Database* database_;
  Catalog* catalog_;
  StoredNames* names_;
  Load all_;
  Load folded_;
  std::int64_t last_folded_row_ = 0;
  std::int64_t swept_row_ = 0;
  int widenings_ = 0;
  int text_halvings_ = 0;
  bool is_coarsest_ = false;  // And yet too large, as of the last sweep.
  // Unix times: the end of the latest sample of all, and of each thread.
  std::int64_t now_ns_ = 0;
  std::unordered_map<ThreadId, std::int64_t> ends_ns_;
  std::set<SourceId> stepping_sources_;
};

}  // namespace stepscope::trace
