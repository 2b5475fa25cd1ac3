#include "trace/store/retention/stored_names.h"

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>

namespace stepscope::trace {
namespace {

constexpr std::int64_t bytes_per_row = 16;

}  // namespace

template <class Id, class Row>
Id StoredNames::write(Id id, const Row& row) {
  auto& table = table_for(id);
  if (table.free.empty()) {
    table.free.push_back(static_cast<Id>(table.uses.size()));
    table.uses.push_back(0);
  }
  const Id file_id = table.free.back();
  table.free.pop_back();
  table.insert(static_cast<std::size_t>(file_id), row);
  written_bytes_ += bytes_per_row;
  const auto index = static_cast<std::size_t>(id);
  if (index >= table.file_ids.size()) table.file_ids.resize(index + 1);
  return table.file_ids[index] = file_id;
}

TextId StoredNames::write(TextId id) {
  written_bytes_ += std::ssize((*catalog_)[id]);
  return write(id, TextRow{(*catalog_)[id]});
}

SiteId StoredNames::write(SiteId id) { return write(id, store((*catalog_)[id])); }
ArgumentsId StoredNames::write(ArgumentsId id) { return write(id, store((*catalog_)[id])); }

template <class Id, class Row>
void StoredNames::delete_unused(Stored<Id, Row>& table) {
  const auto is_used = [&](Id id) { return table.uses[static_cast<std::size_t>(id)] > 0; };
  std::vector<Id> ids = std::exchange(table.unused, {});
  std::erase_if(ids, is_used);
  if (ids.empty()) return;
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  // Names that came together mostly go together, so their ids are in runs.
  const std::string run = " FROM " + std::string{table_of<Row>.name} + " WHERE id BETWEEN ? AND ?";
  Statement names{*database_, "SELECT " + name_columns<Row>() + run};
  Statement remove{*database_, "DELETE" + run};
  const auto is_apart = [](Id one, Id next) {
    return static_cast<std::size_t>(one) + 1 != static_cast<std::size_t>(next);
  };
  for (auto first = ids.begin(); first != ids.end();) {
    const auto last = std::min(std::adjacent_find(first, ids.end(), is_apart), ids.end() - 1);
    for (Statement* each : {&names, &remove}) {
      each->bind(0, static_cast<std::int64_t>(*first));
      each->bind(1, static_cast<std::int64_t>(*last));
    }
    while (!std::is_same_v<Id, TextId> && names.next_row()) release_row<Row>(names);
    names.reset();
    remove.run();
    first = last + 1;
  }
  std::ranges::replace_if(table.file_ids, std::not_fn(is_used), Id{});
  const auto added = table.free.insert(table.free.end(), ids.rbegin(), ids.rend());
  std::ranges::inplace_merge(table.free, added, std::greater{});
}

// Texts come last, since the other two refer to them.
void StoredNames::delete_unused() {
  delete_unused(table_for(SiteId{}));
  delete_unused(table_for(ArgumentsId{}));
  delete_unused(table_for(TextId{}));
}

void StoredNames::follow(const CatalogRenewal& renewal) {
  const auto renumber = [&]<class Id, class Row>(Stored<Id, Row>& table) {
    const std::vector<Id> by_old_id = std::exchange(table.file_ids, {});
    for (std::size_t old_id = 0; old_id < by_old_id.size(); ++old_id) {
      const auto new_id = static_cast<std::size_t>(renewal.new_ids<Id>()[old_id]);
      if (new_id == 0) continue;
      if (new_id >= table.file_ids.size()) table.file_ids.resize(new_id + 1);
      table.file_ids[new_id] = by_old_id[old_id];
    }
  };
  std::apply([&](auto&... each) { (renumber(each), ...); }, tables_);
}

}  // namespace stepscope::trace
