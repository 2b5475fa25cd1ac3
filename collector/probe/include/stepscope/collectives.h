// The part of the probe's C interface that tells what a collective is, and how far it has come.
// What probe.h says of its functions holds for these too.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming, readability-enum-initial-value): it is C.
#include <stepscope/probe.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum stepscope_direction {
  STEPSCOPE_DIRECTION_ALL,  // The whole group takes part.
  STEPSCOPE_DIRECTION_SEND,
  STEPSCOPE_DIRECTION_RECEIVE
} stepscope_direction;

typedef enum stepscope_progress {
  STEPSCOPE_PROGRESS_UNKNOWN,  // It has been asked for, and nothing more will be told.
  STEPSCOPE_PROGRESS_QUEUED,
  STEPSCOPE_PROGRESS_STARTED,
  STEPSCOPE_PROGRESS_DONE
} stepscope_progress;

// A number that is not known is negative.
typedef struct stepscope_collective {
  stepscope_site site;  // A mark, named such as "all_reduce", at the line that asks for it.
  stepscope_direction direction;
  // Its name. stepscope_describe_process("group NAME", "0-7\nDESCRIPTION") tells its members.
  const char* group;
  // From 1. It counts the group's collectives, or what this sender has sent this receiver in it.
  int64_t sequence;
  int64_t input_elements;
  int64_t output_elements;
  stepscope_dtype dtype;
  int32_t group_size;
  // Places among the group's members, in the order of their ranks.
  int32_t place;
  int32_t peer_place;
  int32_t peer_rank;  // Numbered in the whole job.
} stepscope_collective;

// Adds to the log that explains a hang, with or without detail. Call it first before the collective
// can block, and again as that gets on.
STEPSCOPE_API void stepscope_log_collective(const stepscope_collective* collective,
                                            stepscope_progress progress);

// Says which collective the innermost open span is, unless that is an operator.
STEPSCOPE_API void stepscope_label_collective(const stepscope_collective* collective);

// Records a collective that ran beside its thread, from the start of one range to that of another,
// both from stepscope_start_range. It has the first one's site.
STEPSCOPE_API void stepscope_report_transfer(const stepscope_collective* collective,
                                             stepscope_range from, stepscope_range until);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, readability-enum-initial-value)
