// cupti_diagnosis PLUG_IN_FOLDER LIBCUPTI: loads that CUPTI, and prints which one the plug-in
// takes.
#include <dlfcn.h>

#include <cstdio>
#include <string>

#include "collector/probe/spool/gpu_plug_in.h"

int main(int count, char** words) {
  using namespace stepscope::cupti;
  if (count != 3 || dlopen(words[2], RTLD_LAZY) == nullptr) return 2;
  void* plug_in = dlopen((std::string{words[1]} + '/' + plug_in_file).c_str(), RTLD_NOW);
  if (plug_in == nullptr) return 2;
  const Diagnosis found = reinterpret_cast<Entry>(dlsym(plug_in, entry_symbol))()->diagnose();
  std::printf("%s %u\n", found.library != nullptr ? found.library : "none", found.version);
}
