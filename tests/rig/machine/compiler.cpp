#include "tests/rig/machine/compiler.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "tests/rig/machine/failure.h"

namespace stepscope::rig {
namespace {

namespace fs = std::filesystem;

void write_file(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream{path} << text;
}

std::string key_of(const Source& source) {
  std::ostringstream all;
  all << source.text;
  for (const auto& [name, text] : source.headers) all << name << text;
  for (const auto& header : fs::directory_iterator{RIG_PROJECT "/tests/rig/device"})
    all << std::ifstream{header.path()}.rdbuf();
  return std::to_string(std::hash<std::string>{}(all.str()));
}

bool run(const std::vector<const char*>& command) {
  pid_t child = 0;
  if (posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char**>(command.data()),
                  environ) != 0)
    return false;
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

// Other processes may be making the same file, so it appears only when it is whole.
void compile(const Source& source, const fs::path& library) {
  const fs::path folder = library.string() + "." + std::to_string(getpid());
  const fs::path input = folder / "kernel.cpp";
  const fs::path output = folder / "kernel.so";
  write_file(input, source.text);
  for (const auto& [name, text] : source.headers) write_file(folder / name, text);
  if (!run({RIG_COMPILER,
            "-std=c++20",
            "-w",
            "-pipe",
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            "-fsanitize=alignment",
            "-fsanitize-trap=alignment",
            "-I",
            RIG_PROJECT,
            "-I",
            RIG_CUDA_INCLUDE,
            "-I",
            folder.c_str(),
            "-include",
            "tests/rig/device/language.h",
            input.c_str(),
            "-o",
            output.c_str(),
            "-nostdlib",
            "-L",
            RIG_FOLDER,
            "-lstepscope_rig",
            "-lm",
            "-lc",
            "-lgcc",
            nullptr}))
    throw Failure{cudaErrorSymbolNotFound, "cannot compile " + input.string()};
  fs::rename(output, library);
  fs::remove_all(folder);
}

}  // namespace

const void* compile_for_host(const Source& source, const std::string& kernel) {
  Source whole = source;
  whole.text += "\nextern \"C\" [[gnu::visibility(\"default\")]] const void* rig_kernel() {\n";
  whole.text += "  return stepscope::rig::registered(" + kernel + ");\n}\n";
  const fs::path library = RIG_FOLDER "/kernels/" + key_of(whole) + ".so";
  if (!fs::exists(library)) compile(whole, library);
  void* loaded = dlopen(library.c_str(), RTLD_NOW);
  if (!loaded) throw Failure{cudaErrorSharedObjectInitFailed, dlerror()};
  return reinterpret_cast<const void* (*)()>(dlsym(loaded, "rig_kernel"))();
}

}  // namespace stepscope::rig
