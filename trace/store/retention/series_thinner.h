#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "trace/store/retention/stored_names.h"
#include "trace/store/sqlite.h"

namespace stepscope::trace {

// Deletes some of the counters' values and of the compiles of a trace that is being written. All
// rows that stay are as they were recorded.
class SeriesThinner {
 public:
  // The machine's counters are read for as long as the job runs, so fewer of them are no loss.
  enum class Whose : std::uint8_t { job, machine };

  SeriesThinner(Database& database, Catalog& catalog, StoredNames& names)
      : database_{&database}, catalog_{&catalog}, names_{&names} {}

  // Each takes the count of its table's rows, which must not be 0, and returns how many went.

  // Cuts time into cells that are wider the older they are, and leaves each counter its lowest and
  // its highest value in each, and its first NaN. A call does only a piece, and may find nothing
  // to delete there.
  std::int64_t thin_counters(Whose whose, std::int64_t rows);
  // The first and the latest stay.
  std::int64_t thin_compiles(std::int64_t rows);

 private:
  // It goes through the counters' rows once, from the oldest.
  struct Sweep {
    std::int64_t last_row = 0;
    std::int64_t removed = 0;
    int widenings = 0;
  };

  // With no message, the trace's health is not told.
  template <class Event>
  std::int64_t remove(const std::string& rows, std::string_view message);

  Database* database_;
  Catalog* catalog_;
  StoredNames* names_;
  std::array<Sweep, 2> sweeps_;
};

}  // namespace stepscope::trace
