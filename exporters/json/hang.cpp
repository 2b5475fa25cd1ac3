#include "exporters/json/hang.h"

#include "analyzer/hang/hang.h"

namespace stepscope::exporters {
namespace {

using analyzer::Hang;

Json known(std::int64_t number) { return number == trace::absent ? Json{} : Json(number); }

Json collective_json(const Hang::Collective& collective) {
  const trace::LoggedCollective& call = collective.call;
  return {{"name", or_null(call.name)},
          {"group", or_null(collective.group.name)},
          {"group_description", or_null(collective.group.description)},
          {"group_ranks", or_null(collective.group.ranks.text())},
          {"sequence", known(call.sequence)},
          {"peer", known(call.peer)},
          {"inputs", or_null(call.inputs)},
          {"location", or_null(collective.location)},
          {"ranks", collective.callers.all()}};
}

Json stack_json(const Hang::Stack& stack) {
  return {{"ranks", stack.ranks.all()},
          {"suspect", stack.is_suspect},
          {"doing", trace::name_of(stack.doing)},
          {"collective", or_null(stack.collective)},
          {"thread", or_null(stack.thread)},
          {"loader_worker", stack.is_of_loader_worker},
          {"last_call", stack.is_of_last_call},
          {"exit_status", or_null(stack.exit_status)},
          {"location", or_null(stack.location)},
          {"function", or_null(stack.function)},
          {"frames", stack.frames}};
}

}  // namespace

Json hang_json(const Hang* hang) {
  if (hang == nullptr) return {};
  return {{"kind", trace::name_of(hang->kind)},
          {"suspect_ranks", hang->suspects.all()},
          {"waiting_ranks", hang->waiting.all()},
          {"unrecorded_ranks", hang->unrecorded.all()},
          {"since_ns", hang->since_ns},
          {"duration_ns", or_null(hang->duration_ns)},
          {"last_step", or_null(hang->last_step)},
          {"collective", hang->collective ? collective_json(*hang->collective) : Json{}},
          {"sides", array_of(hang->sides, collective_json)},
          {"stacks", array_of(hang->stacks, stack_json)}};
}

}  // namespace stepscope::exporters
