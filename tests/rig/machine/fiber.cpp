#include "tests/rig/machine/fiber.h"

#include <sys/mman.h>

#include <array>
#include <cstddef>

#include "tests/rig/machine/failure.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

// Saves the six registers that an x86-64 function must preserve.
asm(R"(
  .pushsection .text
  .globl switch_context
  .hidden switch_context
  .type switch_context, @function
switch_context:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  ret
  .popsection
)");

namespace stepscope::rig {
namespace {

constexpr std::size_t stack_bytes = 256 << 10;
constexpr int saved_registers = 6;

std::byte* new_stack() {
  void* pages = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  require(pages != MAP_FAILED, cudaErrorLaunchOutOfResources, "found no memory for a stack");
  mprotect(pages, 1, PROT_NONE);
  return static_cast<std::byte*>(pages);
}

}  // namespace

Context new_context(int stack, void (*entry)()) {
  static std::array<std::byte*, 1024> stacks;
  if (!stacks[stack]) stacks[stack] = new_stack();
#ifdef __SANITIZE_ADDRESS__
  ASAN_UNPOISON_MEMORY_REGION(stacks[stack] + stack_bytes - (16 << 10), 16 << 10);
#endif
  // Staggered, or the tops of all stacks would compete for the same lines of the cache.
  auto** top = reinterpret_cast<void**>(stacks[stack] + stack_bytes - stack % 16 * 256);
  top[-1] = nullptr;  // The return address of `entry`, which ends a backtrace.
  top[-2] = reinterpret_cast<void*>(entry);
  return static_cast<Context>(top - 2 - saved_registers);
}

}  // namespace stepscope::rig
