#include "collector/sampler/sampler.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <optional>
#include <random>
#include <utility>

#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/quiet_thread.h"
#include "collector/sampler/sampled_process.h"

namespace stepscope::sampler {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;
constexpr std::int64_t looking_ns = 25'000'000;
constexpr std::int64_t handing_over_ns = 200'000'000;
constexpr std::chrono::microseconds moment{60};
// Of a core, for the reading itself at the default rate. Waking up costs some more.
constexpr double budget = 0.014;
constexpr double leaders_budget = 0.01;
constexpr std::int64_t longest_stride = 128;
constexpr std::int64_t few_others = 4;
constexpr std::int64_t longest_leading_stride = 8;
constexpr std::size_t most_waiting_bytes = std::size_t{128} << 20;

std::int64_t now() { return spool::read_clock_ns(CLOCK_MONOTONIC); }

// On a busy machine a thread that has to wait for a core tends to get it when the job blocks, and
// would see too much of that. From Linux 6.12, one that asks for short turns gets its turn at once.
void ask_for_short_turns() {
  struct {
    std::uint32_t size = sizeof *this;
    std::uint32_t policy = SCHED_OTHER;
    std::uint64_t flags = 0;
    std::int32_t nice = getpriority(PRIO_PROCESS, 0);
    std::uint32_t priority = 0;
    std::uint64_t turn_ns = 300'000;
    std::uint64_t unused[2]{};
  } attributes;
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

std::int64_t files_to_spare() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, 1 << 20) / 4);
}

// How often some processes are read, and what that has cost since it was last adjusted.
struct Pace {
  // Returns the share of a core that was spent.
  double adjust(double elapsed_ns, double allowed_share, std::int64_t longest) {
    const double share = static_cast<double>(std::exchange(spent_ns, 0)) / elapsed_ns;
    if (share > allowed_share) stride *= 2;
    if (share < allowed_share / 2) stride /= 2;
    stride = std::clamp<std::int64_t>(stride, 1, longest);
    return share;
  }

  std::int64_t stride = 1;  // In ticks.
  std::int64_t spent_ns = 0;
};

}  // namespace

class Sampler::Worker {
 public:
  Worker(Sampler& sampler, std::filesystem::path folder, int rate_hz)
      : sampler_{&sampler},
        folder_{std::move(folder)},
        period_ns_{second_ns / rate_hz},
        rate_factor_{std::max(1.0, 1.0 * rate_hz / default_rate_hz)} {}

  void run() {
    std::uniform_int_distribution<std::int64_t> period{period_ns_ / 2, period_ns_ * 3 / 2};
    std::int64_t tick_ns = now();
    std::int64_t look_ns = 0;
    for (std::int64_t wake_ns = 0; sleep_until(wake_ns);) {
      const std::int64_t now_ns = now();
      if (now_ns >= look_ns) {
        look_for_pythons(now_ns);
        look_ns = now_ns + looking_ns;
      }
      if (now_ns >= tick_ns) {
        ++ticks_;
        tick(leaders_, true);
        tick(others_, false);
        tick_ns = (now_ns - tick_ns > period_ns_ / 2 ? now_ns : tick_ns) + period(random_);
      }
      if (now_ns - handed_over_ns_ >= handing_over_ns) hand_over(now_ns);
      wake_ns = processes_.empty() ? look_ns : std::min(tick_ns, look_ns + looking_ns);
      if (watch_sizes(now_ns)) wake_ns = std::min(wake_ns, now_ns + watching_ns());
    }
    for (Entry& entry : processes_) entry.process.end(now());
    hand_over(now());
  }

 private:
  struct Entry {
    Entry(Announcement announcement, std::int64_t& spare_files, std::int64_t first_tick)
        : process{std::move(announcement), spare_files}, phase{first_tick} {}

    SampledProcess process;
    std::int64_t phase;  // It spreads the processes over the ticks.
    bool leads = false;
  };

  bool sleep_until(std::int64_t time_ns) {
    const std::chrono::steady_clock::time_point time{std::chrono::nanoseconds{time_ns}};
    std::unique_lock lock{sampler_->mutex_};
    return !sampler_->stop_asked_.wait_until(lock, time, [this] { return sampler_->is_stopping_; });
  }

  void look_for_pythons(std::int64_t now_ns) {
    for (Announcement& announcement : take_announcements(folder_)) {
      {
        const std::scoped_lock lock{sampler_->mutex_};
        sampler_->announced_.push_back(announcement);
      }
      Entry& added = processes_.emplace_back(std::move(announcement), spare_files_, ++phases_);
      if (added.process.has_ended()) continue;
      for (Entry& entry : processes_) {
        if (&entry != &added && entry.process.pid() == added.process.pid())
          entry.process.end(now_ns);
      }
    }
  }

  void tick(Pace& pace, bool leads) {
    const std::int64_t idle_stride = others_.stride * std::min<std::int64_t>(others_.stride, 4);
    std::optional<std::int64_t> cpu_ns;
    for (Entry& entry : processes_) {
      const std::int64_t turn = ticks_ + entry.phase;
      if (entry.leads != leads || turn % pace.stride != 0) continue;
      if (!cpu_ns) cpu_ns = spool::read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
      entry.process.sample(now(), turn % idle_stride == 0);
      if (!entry.process.awaits_growth()) continue;
      std::this_thread::sleep_for(moment);
      entry.process.measure_growth(lasting_ns());
    }
    if (cpu_ns) pace.spent_ns += spool::read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - *cpu_ns;
  }

  // On a busy machine even a short step may lose its core for several turns.
  std::int64_t lasting_ns() const {
    const std::int64_t step_ns = sampler_->step_ns_;
    return step_ns == 0 ? second_ns / 20 : std::clamp(2 * step_ns, second_ns / 25, 5 * second_ns);
  }
  std::int64_t watching_ns() const { return std::max(lasting_ns() / 40, second_ns / 1000); }

  // Only steps tell what is given back, so only those who make them are watched closely.
  bool watch_sizes(std::int64_t now_ns) {
    bool is_watching = false;
    for (Entry& entry : processes_) {
      if (entry.leads && sampler_->step_ns_ != 0) is_watching |= entry.process.watch_size(now_ns);
    }
    return is_watching;
  }

  void keep_within_budget(std::int64_t elapsed_ns) {
    const double time_ns = static_cast<double>(elapsed_ns) * rate_factor_;
    const bool has_many_leaders = std::ranges::count(processes_, true, &Entry::leads) > 2;
    const double taken =
        leaders_.adjust(time_ns, leaders_budget, has_many_leaders ? longest_leading_stride : 1);
    // A few workers cost little in all, and may live too briefly to be known by rarer readings.
    const std::int64_t groups = std::ranges::count(processes_, false, &Entry::leads) / few_others;
    others_.adjust(time_ns, budget - std::min(taken, leaders_budget),
                   std::clamp<std::int64_t>(groups * groups, 1, longest_stride));
  }

  void hand_over(std::int64_t now_ns) {
    const std::scoped_lock lock{sampler_->mutex_};
    for (Entry& entry : processes_) {
      entry.leads =
          processes_.size() == 1 || std::ranges::count(sampler_->leaders_, entry.process.pid()) > 0;
      News news = entry.process.take_news(now_ns);
      // Whoever takes them may be stuck on a disk for good.
      if (sampler_->waiting_bytes_ > most_waiting_bytes) news.samples.clear();
      if (news.samples.empty() && !news.has_ended) continue;
      for (const Sample& sample : news.samples)
        sampler_->waiting_bytes_ += sizeof sample + sample.stack->size();
      sampler_->news_.push_back(std::move(news));
    }
    processes_.remove_if([](const Entry& entry) { return entry.process.has_ended(); });
    keep_within_budget(std::max<std::int64_t>(now_ns - std::exchange(handed_over_ns_, now_ns), 1));
  }

  Sampler* sampler_;
  std::filesystem::path folder_;
  std::int64_t period_ns_;
  double rate_factor_;  // A higher rate may cost more.
  std::int64_t spare_files_ = files_to_spare();
  std::list<Entry> processes_;
  std::minstd_rand random_{static_cast<std::uint32_t>(now())};
  std::int64_t ticks_ = 0;
  std::int64_t phases_ = 0;
  Pace leaders_;
  Pace others_;
  std::int64_t handed_over_ns_ = now();
};

Sampler::Sampler(std::filesystem::path folder, int rate_hz) {
  thread_ = spool::start_without_signals<std::thread>([this, folder = std::move(folder), rate_hz] {
    prctl(PR_SET_NAME, "sampler");
    prctl(PR_SET_TIMERSLACK, 1);
    ask_for_short_turns();
    try {
      Worker{*this, folder, rate_hz}.run();
    } catch (const std::exception& error) {
      const std::scoped_lock lock{mutex_};
      news_.push_back(
          {.python = std::make_shared<Python>(),
           .problem = "Python stacks are no longer recorded: " + std::string{error.what()},
           .has_ended = true});
    }
  });
}

void Sampler::guide(std::vector<pid_t> leaders, std::int64_t step_ns) {
  step_ns_ = step_ns;
  const std::scoped_lock lock{mutex_};
  leaders_ = std::move(leaders);
}

std::vector<News> Sampler::take_news() {
  const std::scoped_lock lock{mutex_};
  waiting_bytes_ = 0;
  return std::exchange(news_, {});
}

std::vector<Announcement> Sampler::take_announced() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(announced_, {});
}

void Sampler::stop() {
  {
    const std::scoped_lock lock{mutex_};
    is_stopping_ = true;
  }
  stop_asked_.notify_one();
  if (thread_.joinable()) thread_.join();
}

}  // namespace stepscope::sampler
