#include <stepscope/nn/module.hpp>
#include <stepscope/probe.hpp>

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <typeinfo>

#include "engine/core/tracer.h"
#include "engine/nn/path.h"

namespace stepscope::nn {
namespace {

thread_local ModuleScope* innermost = nullptr;

// The path of `wanted` among the members and all inside them, or empty if it is not there.
std::string find_path(const Members& members, const ModuleBase& wanted) {
  for (const Member& member : members) {
    if (member.module == &wanted) return member.name;
  }
  for (const Member& member : members) {
    if (member.module == nullptr) continue;
    const std::string inner = find_path(member.module->members(), wanted);
    if (!inner.empty()) return join_path(member.name, inner);
  }
  return {};
}

}  // namespace

std::string ModuleBase::type_name() const {
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, decltype(&std::free)> demangled{
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free};
  std::string_view name = demangled ? demangled.get() : mangled;
  name = name.substr(0, name.find('<'));
  return std::string{name.substr(name.rfind(':') + 1)};
}

bool ModuleScope::is_traced() { return engine::active_tracer != nullptr; }

void ModuleScope::open(const ModuleBase& module, const std::vector<Tensor>& inputs) {
  path_ = innermost != nullptr ? innermost->path_of(module) : module.name();
  const stepscope_site site = path_.empty() ? site_of(module.type_name(), STEPSCOPE_KIND_MODULE)
                                            : site_of(path_, STEPSCOPE_KIND_MODULE);
  if (is_traced()) {
    module.training_.was_traced = true;
    engine::active_tracer->enter({.module = &module, .path = path_, .site = site}, inputs);
  }
  has_span_ = wants_detail();
  if (has_span_) stepscope_begin(site);
  module_ = &module;
  outer_ = std::exchange(innermost, this);
}

void ModuleScope::close() {
  innermost = outer_;
  if (has_span_) stepscope_end();
  if (is_traced()) engine::active_tracer->leave(outputs_);
}

std::string ModuleScope::path_of(const ModuleBase& inner) {
  for (ModuleScope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (scope->members_.empty()) scope->members_ = scope->module_->members();
    const std::string path = find_path(scope->members_, inner);
    if (!path.empty()) return join_path(scope->path_, path);
  }
  // No caller lists it, so it is named after where it runs.
  return join_path(path_, inner.name().empty() ? inner.type_name() : inner.name());
}

}  // namespace stepscope::nn
