#include "collector/nvtx/names.h"

#include <cstdint>
#include <functional>
#include <map>
#include <set>

#include "collector/nvtx/shared.h"

namespace stepscope::nvtx {
namespace {

// A handle is the address of a domain or of a string's characters, which these never move.
struct Names {
  std::map<std::string, Domain, std::less<>> domains;
  std::set<std::string, std::less<>> strings;
};

void append_utf8(std::string& text, std::uint32_t code) {
  if (code > 0x10'ffff || (code >= 0xd800 && code <= 0xdfff)) code = 0xfffd;
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int following = 1 + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x1'0000);
  text += static_cast<char>(0xff80U >> following | code >> 6 * following);
  for (int index = following - 1; index >= 0; --index) {
    text += static_cast<char>(0x80 | (code >> 6 * index & 0x3f));
  }
}

}  // namespace

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::string narrow;
  for (const wchar_t code : std::wstring_view{text != nullptr ? text : L""}) {
    append_utf8(narrow, static_cast<std::uint32_t>(code));
  }
  return narrow;
}

// Every version of the attributes has the message in the same place.
std::string text_of(const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr) return {};
  const nvtxMessageValue_t& message = attributes->message;
  switch (attributes->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII: return std::string{text_of(message.ascii)};
    case NVTX_MESSAGE_TYPE_UNICODE: return text_of(message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return std::string{text_of(reinterpret_cast<const char*>(message.registered))};
    default: return {};
  }
}

nvtxDomainHandle_t create_domain(std::string_view name) {
  if (name.empty()) return nullptr;
  const Shared<Names> names;
  const std::string key{name};
  const auto entry = names->domains.try_emplace(key, names->domains.size() + 1, key + ':').first;
  return reinterpret_cast<nvtxDomainHandle_t>(&entry->second);
}

const Domain& domain_of(nvtxDomainHandle_t handle) {
  static const auto* const default_domain = new Domain;
  return handle != nullptr ? *reinterpret_cast<const Domain*>(handle) : *default_domain;
}

nvtxStringHandle_t register_string(std::string_view text) {
  const Shared<Names> names;
  const std::string& kept = *names->strings.emplace(text).first;
  return reinterpret_cast<nvtxStringHandle_t>(const_cast<char*>(kept.c_str()));
}

stepscope_site site_of(stepscope_kind kind, const Domain& domain, std::string_view name) {
  if (name.empty()) name = "(unnamed)";
  std::string whole;
  if (!domain.prefix.empty()) name = whole.assign(domain.prefix).append(name);
  return stepscope_site_of(kind, STEPSCOPE_ROLE_NONE, name.data(), name.size(), nullptr, 0);
}

}  // namespace stepscope::nvtx
