#pragma once

#include "exporters/formats/formats.h"

namespace stepscope::exporters::chrome {

// The keys before "traceEvents", each on a line that ends in a comma.
void write_header(const analyzer::LinkedRank& rank, const ExportContext& context, Output& out);

}  // namespace stepscope::exporters::chrome
