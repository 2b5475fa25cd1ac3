#include "collector/recorder/decode/site_map.h"

#include "dialects/gpu/kernel_names.h"

namespace stepscope::recorder {
namespace {

trace::Kind kind_of(stepscope_site site) {
  switch (spool::kind_of(site)) {
    case STEPSCOPE_KIND_OPERATOR: return trace::Kind::op;
    case STEPSCOPE_KIND_BACKWARD: return trace::Kind::backward;
    case STEPSCOPE_KIND_MODULE: return trace::Kind::module;
    case STEPSCOPE_KIND_MARK: return trace::Kind::mark;
    default: return trace::Kind::range;
  }
}

trace::Role role_of(std::uint32_t role) {
  static_assert(static_cast<int>(trace::Role::evaluation) == STEPSCOPE_ROLE_EVALUATION,
                "the trace's roles begin with the probe's, in the same order");
  return role <= STEPSCOPE_ROLE_EVALUATION ? static_cast<trace::Role>(role) : trace::Role::none;
}

}  // namespace

bool SiteMap::define(const spool::SiteRecord& record, Bytes text, const trace::Dialect* dialect) {
  const std::uint32_t index = spool::index_of(record.site);
  const bool is_numbered = spool::is_numbered(record.site);
  if ((index > spool::max_sites && !is_numbered) ||
      std::size_t{record.name_bytes} + record.file_bytes > text.size()) {
    return false;
  }
  trace::Site site{
      .name = catalog_->intern(as_text(text.first(record.name_bytes))),
      .kind = kind_of(record.site),
      .role = role_of(record.role),
      .file = catalog_->intern(as_text(text.subspan(record.name_bytes, record.file_bytes))),
      .line = record.line};
  if (site.kind == trace::Kind::range && is_library_range((*catalog_)[site.name]))
    site.kind = trace::Kind::frame;
  if (dialect != nullptr && site.role == trace::Role::none && trace::is_operation(site.kind))
    site.role = dialect->role_of((*catalog_)[site.name]);
  if (is_numbered) {
    numbered_[record.site] = {.id = catalog_->intern(site), .arrival = ++arrivals_};
  } else {
    if (index >= ids_.size()) ids_.resize(index + 1);
    ids_[index] = catalog_->intern(site);
  }
  return true;
}

trace::SiteId SiteMap::id(stepscope_site site) const {
  if (site == 0) return {};
  const std::uint32_t index = spool::index_of(site);
  if (index < ids_.size() && ids_[index] != trace::SiteId{}) return ids_[index];
  for (const stepscope_site each : {site, spool::family_of(site)}) {
    const auto known = numbered_.find(each);
    if (known == numbered_.end()) continue;
    known->second.is_in_use = is_old(known->second);
    return known->second.id;
  }
  return catalog_->intern(
      trace::Site{.name = catalog_->intern("(unnamed)"), .kind = kind_of(site)});
}

void SiteMap::forget_old_sites() {
  if (settled_arrivals_ < forgotten_at_ + spool::max_passing_sites) return;
  forgotten_at_ = settled_arrivals_;
  std::erase_if(numbered_, [&](const auto& entry) {
    const auto& [site, known] = entry;
    return spool::is_passing(site) && is_old(known) && !std::exchange(known.is_in_use, false);
  });
}

void SiteMap::keep_names(trace::CatalogRenewal& renewal) {
  for (auto& [site, known] : numbered_) renewal.keep(known.id);
  for (trace::SiteId& id : ids_) renewal.keep(id);
}

}  // namespace stepscope::recorder
