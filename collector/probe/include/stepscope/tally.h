// Lets an allocator count its blocks in steps without detail, which is far cheaper than reporting
// each. Its use is optional.
//
// A live block is either *listed*, by stepscope_allocate or stepscope_tally_list, or *counted* in
// the tally. The probe writes what the counted ones come to once a step, with their peak and by
// category, and asks for them to be listed when a window of detail opens. So a window costs as much
// as the blocks that are new since the last one. A census names only the listed blocks.
//
// The allocator holds its lock during every call but the first.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming): it is C.
#include <stepscope/probe.h>

#ifdef __cplusplus
extern "C" {
#endif

// Null is a tally that counts nothing.
typedef struct stepscope_tally stepscope_tally;

// Called where a census may be. It takes the allocator's lock and calls stepscope_tally_report or,
// if blocks are wanted, stepscope_tally_clear and then stepscope_tally_list for each counted block.
typedef void (*stepscope_tally_visit)(void* allocator, int wants_blocks);

// It lasts as long as the process. In a forked child it counts nothing.
STEPSCOPE_API stepscope_tally* stepscope_add_tally(stepscope_device device,
                                                   stepscope_tally_visit visit, void* allocator);

// Returns 0 if the block was not counted. Then call stepscope_allocate.
STEPSCOPE_API int stepscope_tally_allocate(stepscope_tally* tally, int64_t bytes,
                                           stepscope_category category);
// These two are for a counted block.
STEPSCOPE_API void stepscope_tally_free(stepscope_tally* tally, int64_t bytes,
                                        stepscope_category category);
STEPSCOPE_API void stepscope_tally_recategorize(stepscope_tally* tally, int64_t bytes,
                                                stepscope_category from, stepscope_category to);

// Writes the counts if they have changed. Call it before reporting any change of a listed block or
// of the reserved bytes, so that the two add up to the true peak.
STEPSCOPE_API void stepscope_tally_report(stepscope_tally* tally);

// A number that changes whenever a recorder polls, or null while no block is counted. It may be
// read until the tally is cleared. An allocator that gathers its calls makes them when it changes,
// so that the recorder does not take the job for stuck.
STEPSCOPE_API const uint32_t* stepscope_tally_polls(const stepscope_tally* tally);

// Reports, and sets the counts to zero. List the blocks before stepscope_out_of_memory too.
STEPSCOPE_API void stepscope_tally_clear(stepscope_tally* tally);
STEPSCOPE_API void stepscope_tally_list(stepscope_tally* tally, const void* address, int64_t bytes,
                                        stepscope_category category);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)
