// Other tools' formats. Each is written as it is made, from one rank.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "exporters/formats/output.h"
#include "exporters/formats/pieces/rank_pieces.h"

namespace stepscope::exporters {

struct ExportContext {
  std::string title;
  std::int64_t origin_ns = 0;         // The Unix time of the rank's time 0.
  std::int64_t chrome_base_ns = 0;    // That of a Chrome trace's time 0.
  std::optional<std::string> device;  // Whose memory. By default, that with the highest peak.
  bool shares_file = false;           // With other ranks,
  bool begins_file = true;            // of which this is the first.
};

// Holistic Trace Analysis ignores a file's base, so the ranks of a job must count from the same
// one. Returns `previous` if that will do.
std::int64_t choose_chrome_base_ns(std::int64_t origin_ns, std::optional<std::int64_t> previous);

void write_chrome(const RankPieces& rank, const ExportContext& context, Output& out);
void write_folded(const RankPieces& rank, const ExportContext& context, Output& out);
void write_event_csv(const RankPieces& rank, const ExportContext& context, Output& out);

// These throw Error, before they write, if the rank has no memory events of the device.
void write_memory_raw(const RankPieces& rank, const ExportContext& context, Output& out);
void write_memory_json(const RankPieces& rank, const ExportContext& context, Output& out);
// The rank must not be divided.
void write_memory_html(const RankPieces& rank, const ExportContext& context, Output& out);

}  // namespace stepscope::exporters
