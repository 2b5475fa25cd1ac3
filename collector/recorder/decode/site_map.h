#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collector/probe/spool/records.h"
#include "collector/recorder/spool/bytes.h"
#include "trace/model/catalog_renewal.h"
#include "trace/model/dialect.h"

namespace stepscope::recorder {

// Translates the sites of one process into those of the trace.
class SiteMap {
 public:
  explicit SiteMap(trace::Catalog& catalog) : catalog_{&catalog} {}

  // Returns false if the record is damaged. `dialect`, unless null, gives the roles that are
  // missing.
  bool define(const spool::SiteRecord& record, Bytes text, const trace::Dialect* dialect);

  // Site 0 is none. A site whose name never arrived is "(unnamed)", and a passing one that has been
  // forgotten has the name of its family.
  trace::SiteId id(stepscope_site site) const;
  trace::TextId name(stepscope_site site) const { return (*catalog_)[id(site)].name; }

  // Call it after each reading of the spool.
  void end_reading() { settled_arrivals_ = std::exchange(read_arrivals_, arrivals_); }
  // Forgets the passing sites that are old, unless they were asked for in spite of that since the
  // last forgetting, as that of an open span is.
  void forget_old_sites();
  void keep_names(trace::CatalogRenewal& renewal);

 private:
  struct Definition {
    trace::Site site;  // Without its name and its file.
    std::string name;
    std::string file;
  };
  struct Numbered {
    trace::SiteId id{};
    std::uint64_t arrival = 0;
    mutable bool is_in_use = false;
  };

  // A probe tells a new recording all the sites that it has ever had. Only those that this one uses
  // get into its trace.
  struct Lasting {
    trace::SiteId id{};
    std::unique_ptr<Definition> unused;
  };

  trace::SiteId intern(const Definition& definition) const;

  // The probe no longer hands it out, and the records that it was handed out for have been read.
  bool is_old(const Numbered& site) const {
    return site.arrival + 2 * spool::max_passing_sites < settled_arrivals_;
  }

  trace::Catalog* catalog_;
  mutable std::vector<Lasting> lasting_;
  std::unordered_map<stepscope_site, Numbered> numbered_;  // Passing sites and their families.
  // How many of those have arrived: by now, by the end of the last reading, and of the one before.
  std::uint64_t arrivals_ = 0;
  std::uint64_t read_arrivals_ = 0;
  std::uint64_t settled_arrivals_ = 0;
  std::uint64_t forgotten_at_ = 0;
};

}  // namespace stepscope::recorder
