#include <chrono>
#include <thread>

#include "collector/machine/gpu_reader.h"
#include "tests/collector/machine/made_up_machine.h"

namespace stepscope::machine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* second_gpu = "GPU-02000000-0000-0000-0000-000000000000";

class Nvml : public MadeUpMachine {
 protected:
  ~Nvml() override { unsetenv("STEPSCOPE_RIG_NVML"); }

  static void let_gpus(const char* state) { setenv("STEPSCOPE_RIG_NVML", state, 1); }
  static std::map<Counter, double> read_twice() {
    GpuReader reader{NVML_DOUBLE};
    reader.read(second_gpu);
    std::this_thread::sleep_for(120ms);
    std::map<Counter, double> values;
    for (const Reading& reading : reader.read(second_gpu)) values[reading.counter] = reading.value;
    return values;
  }
  // It sees only the machine's second GPU, and so calls it 0.
  void watch_gpu_process(int pid, bool uses_it = true) {
    auto& metadata = builder.catalog().sources[watch_process(pid)].metadata;
    metadata["gpu_uuid_0"] = second_gpu;
    if (uses_it) metadata["gpu_used_0"] = "1";
  }
};

TEST_F(Nvml, ANewDriverTellsEverything) {
  let_gpus("power");
  std::map<Counter, double> values = read_twice();
  EXPECT_EQ(values[Counter::gpu_clock], 700);
  EXPECT_EQ(values[Counter::gpu_max_clock], 1400);
  EXPECT_EQ(values[Counter::gpu_throttle_reasons], trace::throttle_reason::power_cap);
  EXPECT_EQ(values[Counter::gpu_power_limit], 200);
  EXPECT_EQ(values[Counter::gpu_temperature], 61);
  EXPECT_GT(values[Counter::gpu_power_throttled_time], 0);
  EXPECT_GT(values[Counter::gpu_energy], 0);
  EXPECT_EQ(values[Counter::gpu_sm_activity], 90);
  EXPECT_EQ(values[Counter::gpu_tensor_activity], 40);
  EXPECT_EQ(values[Counter::gpu_memory_activity], 25);
}

TEST_F(Nvml, AnOldDriverTellsWhatItCan) {
  let_gpus("heat");
  std::map<Counter, double> values = read_twice();
  EXPECT_FALSE(values.contains(Counter::gpu_sm_activity));
  EXPECT_FALSE(values.contains(Counter::gpu_brake_throttled_time));
  EXPECT_EQ(values[Counter::gpu_throttle_reasons], trace::throttle_reason::software_heat);
  EXPECT_GT(values[Counter::gpu_thermal_throttled_time], 0);
}

TEST_F(Nvml, AMissingLibraryOrGpuIsAnError) {
  EXPECT_THROW(GpuReader{"libno-such-nvml.so.1"}, std::runtime_error);
  EXPECT_THROW(GpuReader{NVML_DOUBLE}.read("GPU-unknown"), std::runtime_error);
}

TEST_F(Nvml, ARefusalIsToldOnceForAllProcesses) {
  let_gpus("refuse");
  watch_gpu_process(10);
  watch_gpu_process(20);
  for (int round = 0; round < 6000 && told.empty(); ++round) {
    poll_after(1000);
    std::this_thread::sleep_for(10ms);
  }
  poll_after(1000);
  EXPECT_THAT(told, ElementsAre(HasSubstr("NVML did not start: Insufficient Permissions")));
  EXPECT_THAT(values_of(Counter::gpu_clock), IsEmpty());
  EXPECT_THAT(values_of(Counter::own_memory), ElementsAre(100 * mib));
}

TEST_F(Nvml, AProcessWithoutGpuWorkHearsNothingOfIt) {
  let_gpus("refuse");
  watch_gpu_process(10, false);
  for (int round = 0; round < 5; ++round) {
    poll_after(1000);
    std::this_thread::sleep_for(10ms);
  }
  EXPECT_THAT(told, IsEmpty());
}

TEST_F(Nvml, AStuckDriverHoldsUpNothing) {
  let_gpus("hang");
  const auto start = std::chrono::steady_clock::now();
  {
    GpuWatch gpus{NVML_DOUBLE};
    EXPECT_THAT(gpus.latest(second_gpu).readings, IsEmpty());
    std::this_thread::sleep_for(100ms);
    EXPECT_THAT(gpus.latest(second_gpu).readings, IsEmpty());
  }
  EXPECT_LT(std::chrono::steady_clock::now() - start, 5s);
}

}  // namespace
}  // namespace stepscope::machine
