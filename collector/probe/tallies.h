// The probe's side of the allocators' tallies. As with a census, allocators take their locks to
// answer.
#pragma once

namespace stepscope::probe {

// Before a step is reported, so that it gets its peak.
void report_tallies();

// After it. Counting begins with a recording's first step, whose start is not known until it ends.
void follow_detail_with_tallies();
// For a process that never steps.
void allow_counting();

// Has all counted blocks listed.
void list_counted_blocks();
// The same where a recording starts or stops. Nothing is counted until the next step.
void stop_counting();

void retire_tallies_after_fork();

}  // namespace stepscope::probe
