#include "importers/flight/dump.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/parse_number.h"
#include "base/text.h"
#include "dialects/pytorch/standing_stack.h"
#include "importers/flight/limits.h"
#include "trace/model/rank_set.h"

namespace stepscope::importers::flight {
namespace {

using pickle::Document;
using pickle::Type;
using pickle::Value;
using Progress = trace::LoggedCollective::Progress;

class Fields {
 public:
  Fields(Document& document, Value dict) : document_{document}, dict_{dict} {}

  Value operator[](std::string_view key) const {
    return document_.find(dict_, document_.add_text(key));
  }
  std::string_view text(std::string_view key) const { return text_of((*this)[key]); }
  // JSON has some numbers as texts.
  std::optional<std::int64_t> number(std::string_view key) const {
    const auto integer = document_.integer((*this)[key]);
    const auto found = integer ? integer : parse_number<std::int64_t>(text(key));
    return found >= 0 && found < largest_number ? found : std::nullopt;
  }
  // A name that an old version gives as a number.
  std::string_view text_of(Value value) const {
    if (const auto integer = document_.integer(value))
      value = document_.add_text(std::to_string(*integer));
    return document_.text(value).substr(0, longest_text);
  }

 private:
  Document& document_;
  Value dict_;
};

Progress progress_of(std::string_view state) {
  if (state == "completed") return Progress::done;
  return state == "started" ? Progress::started : Progress::queued;
}

class DumpReader {
 public:
  DumpReader(Document& document, Value root) : document_{document}, root_{document, root} {}

  Dump read() && {
    for (const auto& [key, value] : document_.pairs(root_["pg_config"], most_groups))
      add_group(root_.text_of(key), value);
    const auto entries = document_.items(root_["entries"]);
    const std::ptrdiff_t surplus = std::max<std::ptrdiff_t>(std::ssize(entries) - most_entries, 0);
    for (const Value entry : entries | std::views::drop(surplus)) add_entry(entry);
    add_statuses();
    adopt_unnamed_group();
    return std::move(dump_);
  }

 private:
  void add_group(std::string_view name, Value value) {
    const Fields fields{document_, value};
    Group& group = dump_.groups[std::string{name}];
    group.description = fields.text("desc");
    const Value ranks = type_of(value) == Type::list ? value : fields["ranks"];
    const auto add = [&](std::optional<std::int64_t> rank) {
      if (++members_ > most_members)
        throw pickle::OverLimit{"lists more than " + std::to_string(most_members) +
                                " members of groups"};
      if (rank >= 0 && rank < trace::RankSet::most_ranks) group.ranks.push_back(*rank);
    };
    for (const Value rank : document_.items(ranks)) add(document_.integer(rank));
    std::string_view list = before(after(document_.text(ranks), "[").value_or(""), "]");
    for (; !list.empty(); list = after(list, ",").value_or(""))
      add(parse_number<std::int64_t>(trimmed(before(list, ","))));
  }

  void add_entry(Value value) {
    const Fields fields{document_, value};
    const std::string_view title = fields.text("profiling_name");
    if (title.empty()) return;
    const std::string_view call = after(title, ":").value_or(title);
    const auto names = document_.items(fields["process_group"]);
    const auto retired = fields.number("retired");
    Entry entry{
        .id = fields.number("record_id").value_or(absent),
        .group = fields.text_of(names.empty() ? fields["pg_id"] : names.front()),
        .backend = call == title ? "" : before(title, ":"),
        .name = before(call, " "),
        .route = after(call, " ").value_or(""),
        // Up to PyTorch 2.3, one number counted both collectives and pairs.
        .collectives =
            fields.number("collective_seq_id").value_or(fields.number("seq_id").value_or(absent)),
        .pairs = fields.number("p2p_seq_id").value_or(absent),
        .created_ns = fields.number("time_created_ns").value_or(0),
        .completed_ns = fields.number("time_discovered_completed_ns").value_or(0),
        .progress = progress_of(fields.text("state")),
        .is_retired = retired ? std::optional{*retired != 0} : std::nullopt,
        .is_p2p = fields.number("is_p2p") == 1,
        .fields = value};
    auto group = dump_.groups.find(entry.group);
    if (group == dump_.groups.end()) {
      if (dump_.groups.size() >= 2 * most_groups) return;
      group = dump_.groups.emplace(entry.group, Group{}).first;
    }
    if (names.size() > 1) group->second.description = fields.text_of(names[1]);
    if (const auto id = fields.number("pg_id")) names_by_id_[*id] = entry.group;
    dump_.entries.push_back(entry);
  }

  // A process numbers its groups as it makes them, and so, with gaps, does the whole job. If each
  // has a status, the two orders pair them up, also where no entry does.
  void guess_names(const std::map<std::int64_t, Group::Status>& by_id) {
    std::map<std::int64_t, std::string_view> in_order;
    for (const std::string& name : dump_.groups | std::views::keys) {
      if (const auto number = parse_number<std::int64_t>(name)) in_order[*number] = name;
    }
    if (names_by_id_.empty() && in_order.contains(0)) names_by_id_[0] = in_order[0];
    if (in_order.size() != by_id.size() || in_order.size() != dump_.groups.size()) return;
    std::map<std::int64_t, std::string_view> guessed;
    auto name = in_order.begin();
    for (const std::int64_t id : by_id | std::views::keys) guessed[id] = name++->second;
    if (std::ranges::includes(guessed, names_by_id_)) names_by_id_ = std::move(guessed);
  }

  // They are listed by the process's own number for each group, which is not the group's name.
  void add_statuses() {
    std::map<std::int64_t, Group::Status> by_id;
    for (const auto& [key, value] : document_.pairs(root_["pg_status"], most_groups)) {
      const Fields fields{document_, value};
      if (const auto id = parse_number<std::int64_t>(root_.text_of(key))) {
        by_id[*id] = {fields.number("last_enqueued_collective").value_or(0),
                      fields.number("last_completed_collective").value_or(0)};
      }
    }
    guess_names(by_id);
    for (const auto& [id, name] : names_by_id_) {
      if (by_id.contains(id)) dump_.groups.find(name)->second.status = by_id[id];
    }
  }

  // Gloo lists a group before that has a name, so each new group takes the place of the last.
  void adopt_unnamed_group() {
    auto unnamed = dump_.groups.extract("");
    if (!unnamed) return;
    std::vector<std::int64_t>& ranks = unnamed.mapped().ranks;
    if (dump_.groups.size() > 1 ||
        !std::ranges::equal(ranks, std::views::iota(0L, std::ssize(ranks))))
      return;
    if (dump_.groups.empty()) dump_.groups.emplace(pytorch::default_group, Group{});
    const auto only = dump_.groups.begin();
    if (only->first == pytorch::default_group && only->second.ranks.empty())
      only->second.ranks = std::move(ranks);
  }

  Document& document_;
  Fields root_;
  Dump dump_;
  std::map<std::int64_t, std::string_view> names_by_id_;
  std::size_t members_ = 0;
};

std::string short_type(std::string_view type) {
  constexpr auto types =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"Float", "f32"},
                                                                    {"Double", "f64"},
                                                                    {"Half", "f16"},
                                                                    {"BFloat16", "bf16"},
                                                                    {"Long", "i64"},
                                                                    {"Int", "i32"},
                                                                    {"Short", "i16"},
                                                                    {"Char", "i8"},
                                                                    {"Byte", "u8"}});
  const auto* const known = std::ranges::find(types, type, &decltype(types)::value_type::first);
  return known == types.end() ? lower_case(type) : std::string{known->second};
}

}  // namespace

std::vector<Value> record_keys(Document& document) {
  return {document.add_text("profiling_name"), document.add_text("ranks")};
}

bool is_dump(Document& document, Value root) {
  const Fields fields{document, root};
  const auto entries = document.items(fields["entries"]);
  return type_of(fields["pg_config"]) == Type::dict || type_of(fields["pg_status"]) == Type::dict ||
         (!entries.empty() && !Fields{document, entries.front()}.text("profiling_name").empty());
}

Dump read_dump(Document& document, Value root) { return DumpReader{document, root}.read(); }

std::string inputs_of(Document& document, const Entry& entry) {
  const Fields fields{document, entry.fields};
  const auto types = document.items(fields["input_dtypes"]);
  std::string text;
  std::ptrdiff_t count = 0;
  for (const Value sizes : document.items(fields["input_sizes"]) | std::views::take(most_inputs)) {
    if (count > 0) text += ", ";
    if (count < std::ssize(types)) text += short_type(fields.text_of(types[count]));
    ++count;
    text += '[';
    for (const Value size : document.items(sizes) | std::views::take(most_dimensions)) {
      const std::optional<std::int64_t> length = document.integer(size);
      if (!length) return {};  // A wrong size would look like a mismatch.
      text.append(text.ends_with('[') ? "" : ", ").append(std::to_string(*length));
    }
    text += ']';
  }
  return text;
}

std::string stack_of(Document& document, const Entry& entry) {
  std::string text;
  std::size_t count = 0;
  for (const Value each : document.items(Fields{document, entry.fields}["frames"]) |
                              std::views::take(most_native_frames)) {
    const Fields frame{document, each};
    const std::string_view file = frame.text("filename");
    // With TORCH_NCCL_TRACE_CPP_STACK there are native frames too.
    if (!file.ends_with(".py") && !file.starts_with('<')) continue;
    if (count++ == most_frames) break;
    if (!text.empty()) text += '\n';
    text.append(before(file, "\n"))
        .append("(")
        .append(std::to_string(frame.number("line").value_or(0)));
    text.append("): ").append(before(frame.text("name"), "\n"));
  }
  return text;
}

}  // namespace stepscope::importers::flight
