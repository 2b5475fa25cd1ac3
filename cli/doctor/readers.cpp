// Tries what the recorder reads from outside the job.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/parse_number.h"
#include "base/text.h"
#include "cli/doctor/inquiry.h"
#include "cli/doctor/machine.h"
#include "collector/machine/gpu_reader.h"
#include "collector/sampler/memory.h"
#include "collector/sampler/python_layout.h"

namespace stepscope::cli::doctor {
namespace {

// A child stands for the job, and its copy of this frame for a Python's.
void read_a_child(const Tell&) {
  const std::int64_t mark = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error{fmt::format("fork: {}", std::strerror(errno))};
  if (child == 0) {
    pause();
    _exit(0);
  }
  sampler::ProcessMemory memory{child};
  const bool is_read =
      memory.value_at<std::int64_t>(reinterpret_cast<sampler::Address>(&mark)) == mark;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  if (is_read) return;
  throw std::runtime_error{
      fmt::format("this system does not let a process read its child's memory ({})",
                  std::strerror(memory.refusal()))};
}

}  // namespace

std::string check_stacks(const Python& python, std::chrono::seconds timeout) {
  using sampler::PythonLayout;
  const auto minor = parse_number<int>(before(after(python.version, ".").value_or(""), "."));
  if (minor && (*minor < PythonLayout::oldest_minor || *minor > PythonLayout::newest_minor)) {
    return fmt::format("only those of Python 3.{} to 3.{} are known", PythonLayout::oldest_minor,
                       PythonLayout::newest_minor);
  }
  return inquire("the reading of a process", timeout, read_a_child).problem;
}

std::string check_gpu_health(const Driver& driver, std::chrono::seconds timeout) {
  if (!driver.problem.empty()) return driver.problem;
  return inquire("NVML", timeout, [](const Tell&) { machine::GpuReader{}.try_first_gpu(); })
      .problem;
}

}  // namespace stepscope::cli::doctor
