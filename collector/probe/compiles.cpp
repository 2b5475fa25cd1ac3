#include <stepscope/probe.h>

#include <array>
#include <string_view>

#include "collector/probe/process.h"

namespace spool = stepscope::spool;
using namespace stepscope::probe;

void stepscope_report_compile(const stepscope_compile* compile) {
  const ThreadState* thread = recording_thread();
  if (thread == nullptr || compile == nullptr) return;
  spool::CompileRecord record{.thread = thread->thread(),
                              .end_ticks = thread->spool().ticks(),
                              .duration_ns = compile->duration_ns,
                              .variant = compile->variant,
                              .line = compile->line,
                              .action = static_cast<std::uint16_t>(compile->action),
                              .guard_kind = static_cast<std::uint16_t>(compile->guard_kind)};
  const std::array<const char*, spool::compile_text_count> texts{
      compile->function,  compile->file,      compile->guard,
      compile->old_value, compile->new_value, compile->reason};

  std::array<char, spool::compile_text_count * spool::max_compile_text_bytes> tail;
  static_assert(tail.size() <= spool::max_tail_bytes);
  std::size_t used = 0;
  for (std::size_t index = 0; index < texts.size(); ++index) {
    const std::string_view text = texts[index] != nullptr ? texts[index] : "";
    record.text_bytes[index] = text.copy(&tail[used], spool::max_compile_text_bytes);
    used += record.text_bytes[index];
  }
  Process::get().write_reserved(record, std::as_bytes(std::span{tail}.first(used)));
}
