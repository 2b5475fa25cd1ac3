// Reads a job a rank at a time, so that memory need not hold the events of all.
#pragma once

#include "inputs/input_files.h"
#include "inputs/job.h"
#include "trace/model/model.h"

namespace stepscope::inputs {

// Gives `take` a model of whole ranks, again and again until all files are read. The files of one
// rank come together, as do the ranks of one file. A file may name its rank only at its end, so a
// rank can come again with more files. Throws Error.
FilesByRank read_in_batches(InputFiles& files, const trace::Selection& selection,
                            const std::function<void(trace::Model&)>& take);

// The same batches, each for a sink of the caller's.
void fill_in_batches(InputFiles& files, const std::function<void(const Job::Fill&)>& use);

}  // namespace stepscope::inputs
