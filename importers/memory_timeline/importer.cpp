#include "importers/memory_timeline/importer.h"

#include <algorithm>

#include "importers/foreign_file.h"
#include "importers/memory_timeline/converter.h"
#include "importers/memory_timeline/number_lists.h"

namespace stepscope::importers {
namespace {

using memory_timeline::Converter;
using memory_timeline::NumberList;
using memory_timeline::NumberLists;

// Enough to tell a timeline with a damaged row from some other table of numbers.
constexpr std::size_t sampled_lists = 8;
// No clock is read within its first second, while other tables are full of small numbers.
constexpr std::int64_t earliest_time = 1'000'000;

bool are_mostly(std::span<const NumberList> lists, bool (*test)(memory_timeline::Row)) {
  return !lists.empty() &&
         4 * std::ranges::count_if(lists, test, &NumberList::numbers) >= 3 * std::ssize(lists);
}

void import_raw(std::span<const NumberList> first, NumberLists& rest, Converter& converter) {
  for (const NumberList& row : first) converter.add_raw(row.numbers);
  for (NumberList row; rest.next(row);) converter.add_raw(row.numbers);
}

void import_plain(std::span<const NumberList> first, NumberLists& rest, Converter& converter) {
  const std::vector<std::int64_t>& times_us = first.front().numbers;
  std::size_t count = 0;
  const auto add = [&](const NumberList& row) {
    converter.add_plain(count < times_us.size() ? times_us[count] : memory_timeline::unreadable,
                        row.numbers);
    ++count;
  };
  std::ranges::for_each(first.subspan(1), add);
  for (NumberList row; rest.next(row);) add(row);
}

}  // namespace

bool is_memory_timeline(std::string_view head) {
  for (const std::string_view allowed : {"[", "[", "-0123456789]"}) {
    const std::size_t at = head.find_first_not_of(" \t\r\n");
    if (at == std::string_view::npos || allowed.find(head[at]) == std::string_view::npos)
      return false;
    head.remove_prefix(at + 1);
  }
  // A log may begin with a printed tensor, and a timeline with a damaged row.
  const auto is_foreign = [](char each) {
    return std::string_view{" \t\r\n[],+-.eE0123456789"}.find(each) == std::string_view::npos;
  };
  return std::ranges::count_if(head.substr(0, 128), is_foreign) <= 8;
}

void import_memory_timeline(InputStream& input, trace::Sink& sink) {
  NumberLists lists{input};
  std::vector<NumberList> first;
  for (NumberList list; first.size() < sampled_lists && lists.next(list);)
    first.push_back(std::move(list));
  const bool is_plain = first.size() > 1 && first[1].depth > first[0].depth &&
                        are_mostly(std::span{first}.subspan(1), memory_timeline::is_plain_row);
  const auto is_timed_raw_row = [](memory_timeline::Row row) {
    return memory_timeline::is_raw_row(row) && (row[0] < 0 || row[0] >= earliest_time);
  };
  if (!is_plain && !are_mostly(first, is_timed_raw_row)) {
    std::string what = "these lists of numbers are no memory timeline";
    if (first.size() < 2 && !lists.is_whole()) what = "this JSON is cut off before any whole row";
    if (!first.empty() && first[0].numbers.empty())
      what = "this memory timeline is empty, as it is for a device that the run did not use";
    throw ForeignFile{input.path(), what};
  }
  Converter converter{input.path().string(), sink};
  (is_plain ? import_plain : import_raw)(first, lists, converter);
  converter.finish(!lists.is_whole() || input.is_cut_off());
}

}  // namespace stepscope::importers
