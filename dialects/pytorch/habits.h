// What the names of operators and files tell of how a job is written, so that a fix can fit it.
#pragma once

#include <cstdint>
#include <string_view>

namespace stepscope::inline dialects::pytorch {

// These take the name of an operator.
bool is_fused_update(std::string_view name);
bool works_in_place(std::string_view name);
// Whether it is a whole compiled graph, as autograd sees it.
bool is_compiled_function(std::string_view name);
// Whether it is the gradient scaler's test, whose result the scaler then reads.
bool tests_for_overflow(std::string_view name);

// Whether it is one of those that a loop runs to test an element of a tensor.
bool inspects_element(std::string_view name);

// Why the user's code has the host wait for the GPU.
enum class Reading : std::uint8_t { other, number, truth, copy, size, nothing };
Reading reading_of(std::string_view name);

// These take a frame's file.
bool is_grad_scaler_file(std::string_view file);
bool is_transformers_trainer_file(std::string_view file);
// Whether the frame is the one through which a module is called.
bool calls_module(std::string_view file, std::string_view function);

// Whether Hugging Face's trainer has an option for the fused form of that optimizer.
constexpr bool trainer_can_fuse(std::string_view optimizer) { return optimizer == "AdamW"; }

// What the bridge counts of some batches of tokens. The four come together, in this order.
constexpr std::string_view batch_rows_counter = "batch.rows";
constexpr std::string_view batch_length_counter = "batch.length";
constexpr std::string_view batch_longest_counter = "batch.longest";
constexpr std::string_view batch_tokens_counter = "batch.tokens";

bool looks_up_tokens(std::string_view name);

}  // namespace stepscope::inline dialects::pytorch
