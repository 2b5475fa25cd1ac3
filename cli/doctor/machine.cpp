#include "cli/doctor/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "cli/doctor/inquiry.h"
#include "collector/machine/machine_watch.h"
#include "collector/probe/spool/attach.h"
#include "collector/probe/spool/gpu_plug_in.h"
#include "collector/recorder/launch/injection.h"
#include "collector/recorder/launch/plug_ins.h"
#include "collector/recorder/spool/spool_folder.h"

namespace stepscope::cli::doctor {
namespace {

std::string first_of(std::initializer_list<std::string> texts) {
  const auto* found = std::ranges::find_if_not(texts, &std::string::empty);
  return found != texts.end() ? *found : "";
}

// Machine code runs on later GPUs of its major version. The newest architecture is also there as
// PTX, which the driver compiles for any later GPU.
Fit fit_of(std::int64_t capability, const std::vector<std::int64_t>& architectures) {
  if (architectures.empty()) return Fit::unknown;
  const auto runs = [&](std::int64_t built) {
    return built / 10 == capability / 10 && built <= capability;
  };
  if (std::ranges::any_of(architectures, runs)) return Fit::built;
  return capability > architectures.back() ? Fit::compiled : Fit::none;
}

// CUPTI's numbers were a plain count before CUDA 13.
std::string cupti_version_text(std::int64_t version) {
  if (version < 10000) return fmt::format("API {}", version);
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void ask_probe(void* library, const Tell& tell) {
  spool::Attachment attachment;
  const auto attach =
      find_function<decltype(stepscope_private_attach)>(library, "stepscope_private_attach");
  if (attach(spool::min_bytes, nullptr, &attachment) != spool::AttachResult::attached) {
    throw std::runtime_error{"the probe found no memory for a spool"};
  }
  const bool is_counter =
      attachment.view.header->identity.tick_source == spool::TickSource::cycle_counter;
  tell({"clock", is_counter ? "cycle counter" : "CLOCK_MONOTONIC"});
}

void ask_nvtx(void* library, const Tell&) {
  find_function<void()>(library, "InitializeInjectionNvtx2");
}

void ask_cupti(void* library, const Tell& tell) {
  const cupti::Diagnosis diagnosis =
      find_function<const cupti::PlugIn*()>(library, cupti::entry_symbol)()->diagnose();
  tell({"version", std::to_string(diagnosis.version)});
  if (diagnosis.library != nullptr) tell({"file", diagnosis.library});
  if (diagnosis.problem != nullptr) tell({"refusal", diagnosis.problem});
}

void ask_cuda(void* library, const Tell& tell) {
  std::istringstream lines{find_function<const char*()>(library, "stepscope_cuda_describe_1")()};
  for (Fact fact;
       std::getline(lines, fact.name, ':') && std::getline(lines >> std::ws, fact.value);) {
    tell(fact);
  }
}

void ask_nothing(void*, const Tell&) {}

// The wheel has no engine, and its users should not think that their own jobs lack anything.
std::string engine_lacks(std::string_view back_end, std::string_view problem) {
  return fmt::format(
      "stepscope's own engine, which recording and PyTorch do not need, lacks its {} back end: {}",
      back_end, problem);
}

// Each check returns why its feature is unavailable, and adds what it learns to the machine.
class Examination {
 public:
  explicit Examination(std::chrono::seconds timeout) : timeout_{timeout} {}

  Machine run(const std::string& python) {
    machine_.python = examine_python(python, timeout_);
    machine_.driver = examine_driver(timeout_);
    machine_.features = {
        {"host", "Record the host", check_host()},
        {"stacks", "Read Python stacks", check_stacks(machine_.python, timeout_)},
        {"machine", "Read the machine", machine::why_unreadable()},
        {"nvtx", "Record NVTX ranges", check_nvtx()},
        {"pytorch", "Record PyTorch", machine_.python.problem},
        {"pytorch_bridge", "Record operators", check_bridge(), machine_.python.omissions},
        {"gpu_tracing", "Record GPU work", check_gpu_tracing()},
        {"gpu_health", "Read GPU clocks", check_gpu_health(machine_.driver, timeout_)},
        {"gpu_training", "Train on a GPU", check_gpu_training()},
        {"mpi", "Train with MPI", check_mpi()}};
    return machine_;
  }

 private:
  Answer ask_plug_in(const std::string& name, const std::function<void(void*, const Tell&)>& ask) {
    const std::string file = recorder::plug_in_file_name(name);
    const auto path = recorder::find_plug_in(name);
    Answer answer{.problem = fmt::format("{} is not in {}; it was not built or not installed", file,
                                         recorder::plug_in_folder().string())};
    if (path)
      answer = inquire(file, timeout_, [&](const Tell& tell) { ask(open_library(*path), tell); });
    machine_.plug_ins.push_back({name, path.value_or(""), answer.problem});
    return answer;
  }

  std::string check_host() {
    const Answer probe = ask_plug_in("probe", ask_probe);
    machine_.clock = probe.text("clock");
    const recorder::SpoolFolder folder{spool::default_bytes, {}};
    if (!folder.problem().empty()) return folder.problem();
    machine_.spool_folder = folder.path().parent_path();
    std::error_code error;
    const auto space = std::filesystem::space(folder.path(), error);
    if (!error) machine_.spool_free_bytes = space.available;
    return probe.problem;
  }

  std::string check_nvtx() {
    return first_of({ask_plug_in("nvtx", ask_nvtx).problem,
                     recorder::plan_injection(recorder::nvtx_injector).conflict});
  }

  std::string check_bridge() const {
    if (!machine_.python.problem.empty()) return "it needs a PyTorch that can be recorded";
    return machine_.python.bridge_problem;
  }

  std::string check_gpu_tracing() {
    const Answer answer = ask_plug_in("cupti", [&](void* library, const Tell& tell) {
      // Without a driver, any call to the CUPTI of 13.2 overflows the stack.
      if (machine_.driver.cuda_version == 0 || machine_.driver.is_broken) return;
      if (!machine_.python.cupti.empty()) setenv(cupti_variable, machine_.python.cupti.c_str(), 1);
      ask_cupti(library, tell);
    });
    machine_.cupti_file = first_of({answer.text("file"), machine_.python.cupti});
    if (const std::int64_t version = answer.number("version"); version > 0) {
      machine_.libraries.push_back({"CUPTI", cupti_version_text(version)});
    }
    return first_of(
        {machine_.driver.problem, answer.problem, answer.text("refusal"),
         recorder::plan_injection(recorder::cuda_injector).conflict,
         cupti::is_switched_off() ? fmt::format("{} is 0", cupti::switch_variable) : ""});
  }

  std::string check_gpu_training() {
    const Answer answer = ask_plug_in("cuda", ask_cuda);
    std::istringstream built{answer.text("architectures")};
    for (std::int64_t number = 0; built >> number;) machine_.architectures.push_back(number);
    for (const auto& [name, value] : answer.facts) {
      if (name != "architectures") machine_.libraries.push_back({name, value});
    }
    Driver& driver = machine_.driver;
    for (Gpu& gpu : driver.gpus) gpu.fit = fit_of(gpu.capability, machine_.architectures);

    if (!driver.problem.empty()) return driver.problem;
    if (!answer.problem.empty()) return engine_lacks("CUDA", answer.problem);
    if (const std::int64_t needed = answer.number("CUDA runtime");
        driver.cuda_version / 1000 < needed) {
      return fmt::format("the NVIDIA driver supports CUDA {}, and this build needs {}",
                         cuda_version_text(driver.cuda_version), needed);
    }
    if (std::ranges::all_of(driver.gpus, [](const Gpu& gpu) { return gpu.fit == Fit::none; })) {
      return fmt::format(
          "no architecture of this build fits; build with -DSTEPSCOPE_CUDA_ARCHITECTURES={}",
          driver.gpus.front().capability);
    }
    return {};
  }

  std::string check_mpi() {
    const std::string problem = ask_plug_in("mpi", ask_nothing).problem;
    return problem.empty() ? "" : engine_lacks("MPI", problem);
  }

  std::chrono::seconds timeout_;
  Machine machine_;
};

}  // namespace

Machine examine(const std::string& python, std::chrono::seconds timeout) {
  return Examination{timeout}.run(python);
}

}  // namespace stepscope::cli::doctor
