// What the names of ranges, operators and files tell of the code that makes a job's collectives.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/model/catalog.h"
#include "trace/model/job_layout.h"

namespace stepscope::inline dialects::pytorch {

// The part that an operator or a range has in communication.
enum class Duty : std::uint8_t {
  none,
  asks,            // It is the call of a collective.
  passes_on,       // It lies between that call and its caller, or inside the call.
  begins_forward,  // A wrapper's forward pass.
  gathers,         // A wrapper gets a unit's weights together.
  reduces,         // A wrapper packs, reduces or unpacks gradients.
  serves,          // Whatever else a wrapper does.
  dispatches,      // A subclass of tensors, such as DTensor, runs an operator in Python.
  normalizes,      // A batch norm that shares its statistics.
};

struct WrapperSign {
  std::optional<trace::Wrapper> wrapper;
  Duty duty = Duty::none;
};

WrapperSign sign_of(std::string_view operator_or_range);

// The libraries that have their own words for accumulating and for overlapping.
enum class Library : std::uint8_t {
  none,
  accelerate,
  transformers,
  lightning,
  fabric,
  megatron,
  deepspeed,
};

Library library_of_file(std::string_view file);
Library library_of_operator(std::string_view name);

// These take the name of a collective, or of its kernel.
bool is_barrier(std::string_view name);
// NCCL runs a batch of sends and receives as one kernel, and so too an all-to-all or a gather.
bool is_batch_of_pairs(std::string_view kernel, std::string_view collective);

// Whether the arguments of a collective, or of its call, name a type of 32 bits or more.
std::optional<bool> sends_wide_numbers(const trace::Catalog& catalog, trace::ArgumentsId arguments);

}  // namespace stepscope::inline dialects::pytorch
