// The hooks around what a loop calls in every step. Each is given a function, the tuple of its
// arguments and the dictionary of its options, calls it, and returns or raises what that does.
// Python runs no signal handler in between, so whatever a hook begins is also ended.
#include <bit>
#include <utility>

#include "collector/probe/python/interpreter.h"
#include "collector/probe/python/loop.h"

namespace stepscope::probe::python {
namespace {

Object* call(Arguments hooked) { return interpreter.call(hooked[0], hooked[1], hooked[2]); }

Object* call_as(Activity activity, Arguments hooked) {
  if (bridge.set_activity == nullptr) return call(hooked);
  const Activity before = bridge.set_activity(activity);
  Object* const result = call(hooked);
  bridge.set_activity(before);
  return result;
}

// That of a range at the user's line, or -1 if Python has raised.
std::int64_t site_here(stepscope_role role, const char* name) {
  const stepscope_site site = site_from_bridge(role, name);
  return site != 0 ? site : ask("site_here", "(si)", name, static_cast<int>(role));
}

// The site is -1 if Python has raised, and 0 for no span.
template <class Action>
Object* within_span(std::int64_t site, Action action) {
  if (site < 0) return nullptr;
  const stepscope_range span = site > 0 ? stepscope_begin_loose(site) : stepscope_range{};
  Object* const result = action();
  stepscope_end_loose(span);
  return result;
}

// The object whose method is hooked. Null if the call is wrong, which the method will say.
Object* owner_in(Arguments hooked) {
  return interpreter.size_of(hooked[1]) > 0 ? interpreter.item_at(hooked[1], 0) : nullptr;
}

Object* result_if(bool is_well, Object* result) {
  if (is_well) return result;
  interpreter.release(result);
  return nullptr;
}

// Python reports it at check-ups and in steps with detail, and says what its tensors are for.
bool report_update(Object* optimizer) {
  Loop& loop = Loop::get();
  // Ever more seldom, since a model settles early.
  const bool is_checkup = std::has_single_bit(++loop.updates);
  Object* source = nullptr;
  if (!is_checkup && !stepscope_wants_detail()) {
    Object* const id = interpreter.make_number(reinterpret_cast<std::uintptr_t>(optimizer));
    if (id == nullptr) return false;
    source = interpreter.item_of(interpreter.plain_sources, id);
    interpreter.keep(source);
    interpreter.release(id);
  }
  if (source == nullptr) return ask("report_update", "(Oi)", optimizer, is_checkup ? 1 : 0) >= 0;
  const bool is_well = loop.see_step();
  if (is_well) {
    stepscope_source_step(interpreter.number_in(interpreter.item_at(source, 0)),
                          interpreter.text_in(interpreter.item_at(source, 1)));
  }
  interpreter.release(source);
  return is_well && (!stepscope_wants_detail() || ask("categorize", "(O)", optimizer) >= 0);
}

Object* update(Object*, Arguments hooked, std::ptrdiff_t) {
  Object* const optimizer = owner_in(hooked);
  // A subclass's step calls its parent's.
  if (optimizer == nullptr || optimizer == doing.updating) return call(hooked);
  // The bridge gets this range from PyTorch.
  const bool has_bridge = bridge.set_activity != nullptr;
  Object* const result = within_span(has_bridge ? 0 : ask("site_of_update", "(O)", optimizer), [&] {
    ++doing.updates_begun;
    const Object* const outer = std::exchange(doing.updating, optimizer);
    Object* const returned = call_as(Activity::updating, hooked);
    doing.updating = outer;
    return returned;
  });
  return result_if(result != nullptr && report_update(optimizer), result);
}

// An update that GradScaler skips for an overflow still ends a step.
Object* scale_update(Object*, Arguments hooked, std::ptrdiff_t) {
  const std::uint32_t begun = doing.updates_begun;
  Object* const result = call(hooked);
  if (result == nullptr || doing.updates_begun != begun) return result;
  Object* const optimizer = interpreter.size_of(hooked[1]) > 1
                                ? interpreter.item_at(hooked[1], 1)
                                : interpreter.item_named(hooked[2], "optimizer");
  return result_if(optimizer == nullptr || report_update(optimizer), result);
}

Object* differentiate(Object*, Arguments hooked, std::ptrdiff_t) {
  if (!doing.is_in_backward) {
    Loop& loop = Loop::get();
    if (loop.is_at_work_here()) loop.track([](auto& tracker) { tracker.see_backward(); });
    if (interpreter.error() != nullptr) return nullptr;
    if (wants_before_backward && ask("before_backward") < 0) return nullptr;
  }
  return within_span(site_here(STEPSCOPE_ROLE_BACKWARD_PASS, "backward"), [&] {
    const bool is_inner = std::exchange(doing.is_in_backward, true);
    Object* const result = call_as(Activity::differentiating, hooked);
    doing.is_in_backward = is_inner;
    return result;
  });
}

bool is_held_by_evaluation(Loop& loop) {
  bool is_held = false;
  loop.track([&](const EvaluationTracker& tracker) { is_held = tracker.holds_batch(); });
  return is_held;
}

Object* wait_for_batch(Loop& loop, Iterator::Kind kind, Arguments hooked) {
  return within_span(site_here(STEPSCOPE_ROLE_LOADER_WAIT, "DataLoader wait"), [&] {
    const bool is_inner = std::exchange(doing.is_loading, true);
    Object* const batch = call_as(Activity::loading, hooked);
    doing.is_loading = is_inner;
    if (loop.is_at_work_here())
      loop.track([&](EvaluationTracker& tracker) { tracker.see_request(batch == nullptr); });
    if (batch == nullptr || kind != Iterator::Kind::with_workers) return batch;
    return result_if(ask("count_held_batches", "(O)", owner_in(hooked)) >= 0, batch);
  });
}

bool look_at_batch(Loop& loop, Iterator::Kind kind, Object* batch) {
  constexpr std::uint64_t first_batches = 16;
  constexpr std::uint64_t batches_between_counts = 61;
  if (!is_held_by_evaluation(loop)) {
    const std::uint64_t number = loop.batches++;
    const bool is_due = number < first_batches || number % batches_between_counts == 0;
    if (is_due && ask("count_padding", "(O)", batch) < 0) return false;
  }
  // No allocator of this process has seen the memory that a worker shares.
  const bool is_wanted = kind == Iterator::Kind::with_workers || stepscope_wants_detail();
  return !is_wanted || ask("categorize_batch", "(O)", batch) >= 0;
}

Object* request_batch(Object*, Arguments hooked, std::ptrdiff_t) {
  using Kind = Iterator::Kind;
  Object* const iterator = owner_in(hooked);
  if (iterator == nullptr) return call(hooked);
  Loop& loop = Loop::get();
  auto [kind, was_in_use] = loop.take_back(iterator);
  if (kind == Kind::unknown) {
    const std::int64_t answer = ask("meet_iterator", "(O)", iterator);
    if (answer <= 0) return answer == 0 ? call(hooked) : nullptr;
    kind = static_cast<Kind>(answer);
    loop.remember(iterator, {kind, false});
  }
  if (was_in_use && !is_held_by_evaluation(loop)) {
    if (!loop.see_batch()) return nullptr;
    stepscope_batch_done();
  }
  Object* const batch = wait_for_batch(loop, kind, hooked);
  if (batch == nullptr || kind == Kind::inside_worker) return batch;
  loop.remember(iterator, {kind, true});
  return result_if(look_at_batch(loop, kind, batch), batch);
}

Object* fetch_batch(Object*, Arguments hooked, std::ptrdiff_t) {
  return within_span(site_here(STEPSCOPE_ROLE_LOADER_WORK, "DataLoader fetch"),
                     [&] { return call_as(Activity::loading, hooked); });
}

// DDP has no range of its own around this, so it would count as the model's time.
Object* sync_buffers(Object*, Arguments hooked, std::ptrdiff_t) {
  return within_span(site_here(STEPSCOPE_ROLE_NONE, "DistributedDataParallel._sync_buffers"),
                     [&] { return call(hooked); });
}

template <Activity Kind>
Object* act(Object*, Arguments hooked, std::ptrdiff_t) {
  return call_as(Kind, hooked);
}

constexpr Definition definitions[]{
    {"update", update},
    {"scale_update", scale_update},
    {"differentiate", differentiate},
    {"request_batch", request_batch},
    {"fetch_batch", fetch_batch},
    {"sync_buffers", sync_buffers},
    {"make_buckets", act<Activity::making_buckets>},
    {"gather_weights", act<Activity::gathering_weights>},
};

}  // namespace

std::span<const Definition> hook_functions() { return definitions; }

}  // namespace stepscope::probe::python
