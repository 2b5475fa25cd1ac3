// NVTX's domains and its three kinds of strings, as the probe's sites.
#pragma once

#include <nvtx3/nvToolsExt.h>
#include <stepscope/probe.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace stepscope::nvtx {

// Never destroyed: a library may use its domain while the process exits.
struct Domain {
  std::size_t index = 0;  // The default domain is 0.
  std::string prefix;     // What its ranges' names begin with: "NCCL:".
};

// Null is the empty text. A wide one becomes UTF-8.
std::string_view text_of(const char* text);
std::string text_of(const wchar_t* text);
std::string text_of(const nvtxEventAttributes_t* attributes);

// The same name gives the same domain, from every copy of NVTX in the process.
nvtxDomainHandle_t create_domain(std::string_view name);
const Domain& domain_of(nvtxDomainHandle_t handle);

nvtxStringHandle_t register_string(std::string_view text);

stepscope_site site_of(stepscope_kind kind, const Domain& domain, std::string_view name);

}  // namespace stepscope::nvtx
