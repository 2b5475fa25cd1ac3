// What the chunks of a spool hold. A record is one of these structs, then its tail if it has one,
// padded to a multiple of eight bytes.
#pragma once

#include <stepscope/probe.h>

#include <cstddef>
#include <cstdint>

namespace stepscope::spool {

enum class RecordType : std::uint16_t {
  none,
  site,
  step,
  thread,
  span,
  counter,
  memory,
  compile,
  gpu,
  note,
  detail,
  collective
};

struct RecordHead {
  RecordType type;
  std::uint16_t bytes;  // Of the whole record.
};

constexpr std::size_t max_tail_bytes = std::size_t{16} << 10;
constexpr std::size_t max_name_bytes = 4096;
constexpr std::uint32_t max_sites = 1U << 20;

// A site carries its kind, so opening a span needs no look-up. Indexes start at 1.
constexpr stepscope_site make_site(std::uint32_t index, std::uint32_t kind) {
  return index << 3 | kind;
}
// Set in the site of a span that is written between windows too: a range, or what a summary adds
// up.
constexpr stepscope_site summary_bit = 1U << 31;
constexpr std::uint32_t index_of(stepscope_site site) { return (site & ~summary_bit) >> 3; }
constexpr std::uint32_t kind_of(stepscope_site site) { return site & 7; }

// Names that differ only in their numbers, such as "batch 17", are a family. Once it is large, its
// new members are passing sites, which the probe and the recorder both forget. Their index has a
// flag, their family, and their place in it. Place 0 stands for the family itself, and lasts.
constexpr std::uint32_t max_families = 1U << 7;
constexpr std::uint32_t family_places = 1U << 20;
// The probe hands out only so many of the latest.
constexpr std::size_t max_passing_sites = 4096;

constexpr std::uint32_t numbered_index(std::uint32_t family, std::uint32_t place) {
  return (max_families + family) * family_places + place;
}
constexpr bool is_numbered(stepscope_site site) { return index_of(site) >= numbered_index(0, 0); }
constexpr stepscope_site family_of(stepscope_site site) {
  return site & ~make_site(family_places - 1, 0);
}
constexpr bool is_passing(stepscope_site site) {
  return is_numbered(site) && site != family_of(site);
}

// The tail is the name, then the file.
struct SiteRecord {
  static constexpr auto type = RecordType::site;
  RecordHead head;
  stepscope_site site;
  std::uint32_t role;
  std::uint32_t line;
  std::uint32_t name_bytes;
  std::uint32_t file_bytes;
};

// The tail is the key of a fact about the process, then its text. With no key, it is an omission.
struct NoteRecord {
  static constexpr auto type = RecordType::note;
  RecordHead head;
  std::uint32_t key_bytes;
  std::uint64_t text_bytes;
};

// One report of one source of steps.
struct StepRecord {
  static constexpr auto type = RecordType::step;
  RecordHead head;
  std::uint32_t source;
  std::uint64_t order;
  std::uint64_t ticks;
  std::int64_t number;  // From 0. The loader's batches are numbered apart from the rest.
  stepscope_site name;
  std::uint16_t is_first;      // Nonzero if no source has reported this number before.
  std::uint16_t lacks_detail;  // Nonzero if any was off or dropped since the report before.
};

// From this moment on, spans are or are not kept.
struct DetailRecord {
  static constexpr auto type = RecordType::detail;
  RecordHead head;
  std::uint32_t is_on;
  std::uint64_t order;
  std::uint64_t ticks;
};

// Optimizers take the numbers after these.
constexpr std::uint32_t loader_source = 0;
constexpr std::uint32_t mark_source = 1;

// Says whose the following records are. Every chunk of events starts with one.
struct ThreadRecord {
  static constexpr auto type = RecordType::thread;
  RecordHead head;
  std::uint32_t thread;  // Unlike `tid`, never used twice in a process.
  std::int64_t tid;
  char name[64];
};

// Written when the span ends, so it is kept or dropped whole. An operator has a tail: an
// OperatorDetail, then for each input an InputDetail followed by its sizes.
struct SpanRecord {
  static constexpr auto type = RecordType::span;
  RecordHead head;
  stepscope_site site;
  std::uint64_t start_ticks;
  std::uint64_t end_ticks;
  stepscope_site module;
  std::uint32_t is_threadless;  // Nonzero for a range that need not nest or stay on its thread.
};

struct OperatorDetail {
  // As `input_count`, it makes this a span's label, in which `sequence` is the signed key.
  static constexpr std::uint32_t is_label = ~0U;
  std::uint64_t sequence;  // First, as all that follows repeats from step to step. 0 if unknown.
  std::int64_t flops;
  std::int64_t bytes;
  stepscope_site forward;
  std::uint32_t input_count;
};

struct InputDetail {
  std::uint32_t rank;
  std::uint32_t dtype;
};

struct CounterRecord {
  static constexpr auto type = RecordType::counter;
  RecordHead head;
  stepscope_site site;
  std::uint64_t ticks;
  double value;
};

// The tail is the texts, in the order of CompileText.
enum class CompileText : std::uint8_t { function, file, guard, old_value, new_value, reason };
constexpr std::size_t compile_text_count = 6;
constexpr std::size_t max_compile_text_bytes = 2048;

struct CompileRecord {
  static constexpr auto type = RecordType::compile;
  RecordHead head;
  std::uint32_t thread;
  std::uint64_t end_ticks;
  std::int64_t duration_ns;
  std::int64_t variant;
  std::uint32_t line;
  std::uint16_t action;
  std::uint16_t guard_kind;
  std::uint32_t text_bytes[compile_text_count];
};

enum class MemoryChange : std::uint8_t {
  allocate,
  recategorize,
  free,
  reserved,
  census_begin,
  recount_begin,  // A census after a loss: what it does not find has been freed.
  live_block,
  census_done,
  out_of_memory,
  correct_category,
  counted,    // The tail is a tally's Counts, and the address its place in the header.
  uncounted,  // That tally's blocks are about to be listed.
  listed,
};

struct MemoryRecord {
  static constexpr auto type = RecordType::memory;
  RecordHead head;
  MemoryChange change;
  std::uint8_t category;
  std::int16_t device;
  std::uint64_t order;
  std::uint64_t ticks;
  std::uint64_t address;
  std::int64_t bytes;
  stepscope_site owner;
  stepscope_site module;
};

}  // namespace stepscope::spool
