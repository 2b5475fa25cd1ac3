#include "tests/rig/machine/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "tests/rig/machine/failure.h"

namespace stepscope::rig {
namespace {

struct Module {
  std::map<const void*, const char*> functions;
  std::vector<std::span<std::byte>> shared_variables;
};

// The file stays mapped, since the names lie in it.
const char* map_file(const char* path) {
  const int file = open(*path ? path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  void* image = mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  require(image != MAP_FAILED, cudaErrorSharedObjectInitFailed, "cannot read the kernel's file");
  return static_cast<const char*>(image);
}

// Kernels are hidden or local, so dladdr does not know them.
Module read_module(const link_map& loaded) {
  const char* image = map_file(loaded.l_name);
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  const std::span sections{reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff),
                           header.e_shnum};
  Module module;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const std::span symbols{reinterpret_cast<const Elf64_Sym*>(image + section.sh_offset),
                            section.sh_size / sizeof(Elf64_Sym)};
    for (const Elf64_Sym& symbol : symbols) {
      const char* name = image + sections[section.sh_link].sh_offset + symbol.st_name;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      auto* address = reinterpret_cast<std::byte*>(loaded.l_addr + symbol.st_value);
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (type == STT_FUNC) module.functions.emplace(address, name);
      const bool is_guard = std::strncmp(name, "_ZGV", 4) == 0;
      if (type == STT_OBJECT && *name == '_' && name[1] == 'Z' && !is_guard &&
          std::strstr(name, "B10rig_shared"))
        module.shared_variables.emplace_back(address, symbol.st_size);
    }
  }
  return module;
}

}  // namespace

KernelSymbols symbols_of(const void* kernel) {
  static auto& modules = *new std::map<const link_map*, Module>;
  Dl_info info;
  link_map* loaded = nullptr;
  if (!dladdr1(kernel, &info, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP)) return {};
  if (!modules.contains(loaded)) modules.emplace(loaded, read_module(*loaded));
  const Module& module = modules.at(loaded);
  const auto found = module.functions.find(kernel);
  if (found == module.functions.end()) return {};
  return {found->second, module.shared_variables};
}

}  // namespace stepscope::rig
