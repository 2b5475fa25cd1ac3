#pragma once

#include "exporters/formats/formats.h"

namespace stepscope::exporters::chrome {

// The keys before "traceEvents", each on a line that ends in a comma.
// The first piece tells what each process does.
void write_header(const RankPieces& pieces, const analyzer::LinkedRank& first,
                  const ExportContext& context, Output& out);

}  // namespace stepscope::exporters::chrome
