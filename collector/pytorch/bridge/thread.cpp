#include "thread.h"

#include <pthread.h>

#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "callbacks.h"
#include "shared.h"

namespace stepscope::bridge {
namespace {

std::atomic<int> differentiating_threads{0};

struct BackwardPass {
  Place place;
};

}  // namespace

Thread& Thread::make_own() {
  static const pthread_key_t exit_key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void*) { delete std::exchange(own, nullptr); });
    // A thread that the child lacks may have held the lock of the ended ranges.
    pthread_atfork(nullptr, nullptr, [] {
      if (own != nullptr) new (&own->ended_ranges->mutex) std::mutex;
    });
    return made;
  }();
  own = new Thread;
  pthread_setspecific(exit_key, own);
  return *own;
}

bool is_any_thread_differentiating() {
  return differentiating_threads.load(std::memory_order_relaxed) > 0;
}

Place place_of_backward_pass() {
  return is_any_thread_differentiating() ? Shared<BackwardPass>{}->place : Place{};
}

void report_failure(const char* subject, const std::exception& error) {
  const std::string_view text = error.what();
  const std::string cause{text.substr(0, text.find('\n'))};
  stepscope_report_omission((subject + (" are not recorded from here on: " + cause)).c_str());
}

// Returns the activity that it replaces.
extern "C" STEPSCOPE_API Activity stepscope_bridge_set_activity(Activity activity) {
  const Activity before = std::exchange(Thread::current().activity, activity);
  if (activity == Activity::differentiating && differentiating_threads++ == 0) {
    const Place place = Thread::current().callers.find_place(innermost_frame());
    Shared<BackwardPass>{}->place = place;
    see_backward_passes_change();
  }
  if (before == Activity::differentiating && --differentiating_threads == 0)
    see_backward_passes_change();
  return before;
}

}  // namespace stepscope::bridge
