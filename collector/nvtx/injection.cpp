// The entry that NVTX calls, once for each copy of it in the process, and the calls that we take.
#include <cerrno>
#include <exception>
#include <type_traits>

#include "collector/nvtx/ranges.h"
#include "collector/nvtx/threads.h"

namespace stepscope::nvtx {
namespace {

using Attributes = const nvtxEventAttributes_t*;
using Narrow = const char*;
using Wide = const wchar_t*;

template <class Message>
int push_in(nvtxDomainHandle_t handle, Message message) {
  const Domain& domain = domain_of(handle);
  return push_range(domain, site_of(STEPSCOPE_KIND_RANGE, domain, text_of(message)));
}

int pop_in(nvtxDomainHandle_t handle) { return pop_range(domain_of(handle)); }

template <class Message>
nvtxRangeId_t start_in(nvtxDomainHandle_t handle, Message message) {
  return start_range(site_of(STEPSCOPE_KIND_RANGE, domain_of(handle), text_of(message)));
}

void end_in(nvtxDomainHandle_t, nvtxRangeId_t id) { end_range(id); }

template <class Message>
void mark_in(nvtxDomainHandle_t handle, Message message) {
  mark(site_of(STEPSCOPE_KIND_MARK, domain_of(handle), text_of(message)));
}

template <class Text>
void name_os_thread(std::uint32_t id, Text name) {
  name_thread(id, text_of(name));
}

template <class Text>
nvtxDomainHandle_t domain_named(Text name) {
  return create_domain(text_of(name));
}

template <class Text>
nvtxStringHandle_t register_in(nvtxDomainHandle_t, Text text) {
  return register_string(text_of(text));
}

// What the program calls: it throws nothing and leaves errno alone.
template <auto Function, class Result, class... Arguments>
Result guarded(Arguments... arguments) noexcept {
  struct ErrnoKeeper {
    int value = errno;
    ~ErrnoKeeper() { errno = value; }
  } const errno_keeper;
  try {
    return Function(arguments...);
  } catch (const std::exception&) {
    if constexpr (std::is_same_v<Result, int>) return no_level;
    return Result();
  }
}

// One of NVTX's tables of calls. Those that are not set stay as calls that do nothing.
class Module {
 public:
  Module(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) size_ = 0;
  }

  template <auto Function>
  void set(unsigned id) const {
    [&]<class Result, class... Arguments>(Result (*)(Arguments...)) {
      store(id, &guarded<Function, Result, Arguments...>);
    }(Function);
  }

  // For the call without a domain that does what `Function` does in the default one.
  template <auto Function>
  void set_in_default_domain(unsigned id) const {
    [&]<class Result, class... Arguments>(Result (*)(nvtxDomainHandle_t, Arguments...)) {
      store(id, &in_default_domain<Function, Result, Arguments...>);
    }(Function);
  }

 private:
  template <auto Function, class Result, class... Arguments>
  static Result in_default_domain(Arguments... arguments) noexcept {
    return guarded<Function, Result>(nvtxDomainHandle_t{}, arguments...);
  }

  void store(unsigned id, auto* function) const {
    if (id < size_ && table_[id] != nullptr) {
      *table_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void take_core_calls(const Module& core) {
  core.set_in_default_domain<mark_in<Attributes>>(NVTX_CBID_CORE_MarkEx);
  core.set_in_default_domain<mark_in<Narrow>>(NVTX_CBID_CORE_MarkA);
  core.set_in_default_domain<mark_in<Wide>>(NVTX_CBID_CORE_MarkW);
  core.set_in_default_domain<start_in<Attributes>>(NVTX_CBID_CORE_RangeStartEx);
  core.set_in_default_domain<start_in<Narrow>>(NVTX_CBID_CORE_RangeStartA);
  core.set_in_default_domain<start_in<Wide>>(NVTX_CBID_CORE_RangeStartW);
  core.set_in_default_domain<end_in>(NVTX_CBID_CORE_RangeEnd);
  core.set_in_default_domain<push_in<Attributes>>(NVTX_CBID_CORE_RangePushEx);
  core.set_in_default_domain<push_in<Narrow>>(NVTX_CBID_CORE_RangePushA);
  core.set_in_default_domain<push_in<Wide>>(NVTX_CBID_CORE_RangePushW);
  core.set_in_default_domain<pop_in>(NVTX_CBID_CORE_RangePop);
  core.set<name_os_thread<Narrow>>(NVTX_CBID_CORE_NameOsThreadA);
  core.set<name_os_thread<Wide>>(NVTX_CBID_CORE_NameOsThreadW);
}

void take_domain_calls(const Module& domains) {
  domains.set<mark_in<Attributes>>(NVTX_CBID_CORE2_DomainMarkEx);
  domains.set<start_in<Attributes>>(NVTX_CBID_CORE2_DomainRangeStartEx);
  domains.set<end_in>(NVTX_CBID_CORE2_DomainRangeEnd);
  domains.set<push_in<Attributes>>(NVTX_CBID_CORE2_DomainRangePushEx);
  domains.set<pop_in>(NVTX_CBID_CORE2_DomainRangePop);
  domains.set<register_in<Narrow>>(NVTX_CBID_CORE2_DomainRegisterStringA);
  domains.set<register_in<Wide>>(NVTX_CBID_CORE2_DomainRegisterStringW);
  domains.set<domain_named<Narrow>>(NVTX_CBID_CORE2_DomainCreateA);
  domains.set<domain_named<Wide>>(NVTX_CBID_CORE2_DomainCreateW);
}

}  // namespace
}  // namespace stepscope::nvtx

// Nonzero is success.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" STEPSCOPE_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  namespace nvtx = stepscope::nvtx;
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr || callbacks->struct_size < sizeof *callbacks) return 0;
  nvtx::take_core_calls({*callbacks, NVTX_CB_MODULE_CORE});
  nvtx::take_domain_calls({*callbacks, NVTX_CB_MODULE_CORE2});
  return 1;
}
