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
  Definition definition{
      .site = {.kind = kind_of(record.site), .role = role_of(record.role), .line = record.line},
      .name = std::string{as_text(text.first(record.name_bytes))},
      .file = std::string{as_text(text.subspan(record.name_bytes, record.file_bytes))}};
  trace::Site& site = definition.site;
  if (site.kind == trace::Kind::range && is_library_range(definition.name))
    site.kind = trace::Kind::frame;
  if (dialect != nullptr && site.role == trace::Role::none && trace::is_operation(site.kind))
    site.role = dialect->role_of(definition.name);
  if (is_numbered) {
    numbered_[record.site] = {.id = intern(definition), .arrival = ++arrivals_};
  } else {
    if (index >= lasting_.size()) lasting_.resize(index + 1);
    lasting_[index] = {.unused = std::make_unique<Definition>(std::move(definition))};
  }
  return true;
}

trace::SiteId SiteMap::intern(const Definition& definition) const {
  trace::Site site = definition.site;
  site.name = catalog_->intern(definition.name);
  site.file = catalog_->intern(definition.file);
  return catalog_->intern(site);
}

trace::SiteId SiteMap::id(stepscope_site site) const {
  if (site == 0) return {};
  if (const std::uint32_t index = spool::index_of(site); index < lasting_.size()) {
    Lasting& known = lasting_[index];
    if (known.unused) known = {.id = intern(*known.unused)};
    if (known.id != trace::SiteId{}) return known.id;
  }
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
  for (Lasting& known : lasting_) renewal.keep(known.id);
}

}  // namespace stepscope::recorder
