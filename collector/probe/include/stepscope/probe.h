// The probe's C interface: what a program or a framework tells stepscope about itself.
//
// Every function is safe to call from any thread, whether or not anything is recording. None
// throws, blocks on the recorder or fails: what cannot be kept is dropped and counted.
// C++ programs use <stepscope/probe.hpp>.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming, readability-enum-initial-value): it is C.
#include <stddef.h>
#include <stdint.h>

#define STEPSCOPE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

STEPSCOPE_API extern int stepscope_recording_flag;
STEPSCOPE_API extern int stepscope_detail_flag;

// Whether events are being kept. One load, so callers can skip the work of describing an event.
static inline int stepscope_is_recording(void) {
  return __atomic_load_n(&stepscope_recording_flag, __ATOMIC_RELAXED);
}

// Whether operators and modules are wanted too. Under a schedule or an overhead budget, most steps
// keep only a summary, for which all other events are still needed.
static inline int stepscope_wants_detail(void) {
  return __atomic_load_n(&stepscope_detail_flag, __ATOMIC_RELAXED);
}

// For a source whose hook costs time even when it does nothing. The function is told the answer now
// and at each change, and must not call the probe.
STEPSCOPE_API void stepscope_watch_detail(void (*tell)(int wants_detail));

// Sites

typedef enum stepscope_kind {
  STEPSCOPE_KIND_RANGE,     // Named by the user, or a phase such as an optimizer's step.
  STEPSCOPE_KIND_OPERATOR,  // A tensor operator.
  STEPSCOPE_KIND_BACKWARD,  // The derivative of an operator.
  STEPSCOPE_KIND_MODULE,    // A module's forward. The name is its path, such as "encoder.0".
  STEPSCOPE_KIND_COUNTER,
  STEPSCOPE_KIND_MARK  // A moment.
} stepscope_kind;

// What a span means, whichever framework named it.
typedef enum stepscope_role {
  STEPSCOPE_ROLE_NONE,
  STEPSCOPE_ROLE_MATMUL,
  STEPSCOPE_ROLE_CONVOLUTION,
  STEPSCOPE_ROLE_ATTENTION,
  STEPSCOPE_ROLE_NORMALIZATION,
  STEPSCOPE_ROLE_ELEMENTWISE,
  STEPSCOPE_ROLE_REDUCTION,
  STEPSCOPE_ROLE_INDEXING,
  STEPSCOPE_ROLE_COPY,
  STEPSCOPE_ROLE_FILL,
  STEPSCOPE_ROLE_VIEW,
  STEPSCOPE_ROLE_BACKWARD_PASS,
  STEPSCOPE_ROLE_OPTIMIZER_STEP,
  STEPSCOPE_ROLE_ZERO_GRAD,
  STEPSCOPE_ROLE_LOADER_WAIT,  // The training loop asks for a batch.
  STEPSCOPE_ROLE_LOADER_WORK,  // A batch is made.
  STEPSCOPE_ROLE_COMPILE,
  STEPSCOPE_ROLE_COLLECTIVE,
  STEPSCOPE_ROLE_COLLECTIVE_WAIT,  // A thread waits for collectives that another one runs.
  STEPSCOPE_ROLE_GARBAGE_COLLECTION,
  STEPSCOPE_ROLE_CHECKPOINT,  // The model or the optimizer is saved.
  STEPSCOPE_ROLE_EVALUATION   // The model is run without being trained.
} stepscope_role;

// A name with its meaning and place in the source. Never 0, and valid until the process ends.
typedef uint32_t stepscope_site;

// Copies its arguments; equal arguments give the same site. `file` may be NULL. A repeated call
// costs a hash look-up and takes no lock.
STEPSCOPE_API stepscope_site stepscope_site_of(stepscope_kind kind, stepscope_role role,
                                               const char* name, size_t name_size, const char* file,
                                               uint32_t line);

// Spans. They nest on each thread: stepscope_end closes the latest one that is open.

STEPSCOPE_API void stepscope_begin(stepscope_site site);
STEPSCOPE_API void stepscope_end(void);

// Gives the innermost open span, unless it is an operator, a key that it shares with related spans
// (a batch's number, or a collective's on every rank) and a size. Either may be negative for none.
STEPSCOPE_API void stepscope_label(int64_t key, int64_t bytes);

// Records this moment as a span of no length. The site's kind should be STEPSCOPE_KIND_MARK.
STEPSCOPE_API void stepscope_mark(stepscope_site site);

// A range that need not nest, and may end on another thread. All zero if it started unrecorded.
typedef struct stepscope_range {
  uint64_t start_ticks;
  stepscope_site site;
} stepscope_range;

// Such ranges have a track of their own, and one that never ends leaves nothing in the trace.
STEPSCOPE_API stepscope_range stepscope_start_range(stepscope_site site);
STEPSCOPE_API void stepscope_end_range(stepscope_range range);

// A span of this thread that stepscope_end passes over. The same thread ends it, whatever has begun
// since.
STEPSCOPE_API stepscope_range stepscope_begin_loose(stepscope_site site);
STEPSCOPE_API void stepscope_end_loose(stepscope_range range);

typedef enum stepscope_dtype {
  STEPSCOPE_DTYPE_UNKNOWN,
  STEPSCOPE_DTYPE_F32,
  STEPSCOPE_DTYPE_BF16,
  STEPSCOPE_DTYPE_F16,
  STEPSCOPE_DTYPE_I64,
  STEPSCOPE_DTYPE_U8,
  STEPSCOPE_DTYPE_BOOL,
  STEPSCOPE_DTYPE_F64,
  STEPSCOPE_DTYPE_I32,
  STEPSCOPE_DTYPE_I16,
  STEPSCOPE_DTYPE_I8,
  STEPSCOPE_DTYPE_F8,
  STEPSCOPE_DTYPE_C64,
  STEPSCOPE_DTYPE_C128,
  // Inputs that are not one tensor.
  STEPSCOPE_DTYPE_SETTING = 64,  // Its sizes are its values, such as a convolution's strides.
  STEPSCOPE_DTYPE_LIST           // Its one size says how many of the next inputs are in it.
} stepscope_dtype;

typedef struct stepscope_tensor {
  const int64_t* sizes;
  uint32_t rank;
  stepscope_dtype dtype;
} stepscope_tensor;

// Identifies one run of a forward operator. All zero if it ran unrecorded.
typedef struct stepscope_origin {
  uint64_t sequence;
  stepscope_site site;
  stepscope_site module;
} stepscope_origin;

typedef struct stepscope_operator {
  stepscope_site site;
  uint32_t input_count;
  const stepscope_tensor* inputs;
  int64_t flops;  // Negative if unknown.
  int64_t bytes;  // Each input read and each output written once; negative if unknown.
  // For a backward operator, its forward one. It and all inside it belong to that one's module.
  const stepscope_origin* forward;
  stepscope_site module;  // For any other. 0 stands for the innermost one that is open.
} stepscope_operator;

// Opens a span. Close it with stepscope_end.
STEPSCOPE_API stepscope_origin stepscope_begin_operator(const stepscope_operator* description);

// Names the forward operator of the innermost open span, a backward one from stepscope_begin.
STEPSCOPE_API void stepscope_tie_to_forward(const stepscope_origin* forward);

STEPSCOPE_API void stepscope_counter(stepscope_site site, double value);

STEPSCOPE_API void stepscope_name_thread(const char* name);

// A fact about this process and the children that it forks. "rank" and "world_size" overrule the
// environment. "framework", given before any site, says whose names the sites have. Other keys
// become the source's metadata.
STEPSCOPE_API void stepscope_describe_process(const char* key, const char* value);

// Tells the user, and the trace's health, of something that goes unrecorded and why.
STEPSCOPE_API void stepscope_report_omission(const char* message);

// Steps. Each source keeps its own count, and the job's step is their maximum.

// Marks the end of a step.
STEPSCOPE_API void stepscope_step(void);

// Reports that an optimizer has finished an update. `instance` tells optimizers apart.
STEPSCOPE_API void stepscope_optimizer_step(uint64_t instance, const char* name);

// Reports a step of any other source. It shares its instances with the optimizers.
STEPSCOPE_API void stepscope_source_step(uint64_t instance, const char* name);

// Reports that the training loop is done with a batch: it asks for the next, or leaves the loop.
// Batches are the steps only in a job where nothing else counts.
STEPSCOPE_API void stepscope_batch_done(void);

// Compiles

typedef enum stepscope_compile_action {
  STEPSCOPE_COMPILE_FIRST,      // A variant that no failed guard asked for.
  STEPSCOPE_COMPILE_RECOMPILE,  // A variant that was made because a guard failed.
  STEPSCOPE_COMPILE_LIMIT_HIT,  // A guard failed, and no more variants may be made.
  STEPSCOPE_COMPILE_GRAPH_BREAK,
  STEPSCOPE_COMPILE_DEVICE_COPY,    // A graph holds a copy between devices.
  STEPSCOPE_COMPILE_EAGER_FALLBACK  // A call ran uncompiled.
} stepscope_compile_action;

typedef enum stepscope_guard_kind {
  STEPSCOPE_GUARD_OTHER,
  STEPSCOPE_GUARD_SHAPE,
  STEPSCOPE_GUARD_DTYPE,
  STEPSCOPE_GUARD_DEVICE,
  STEPSCOPE_GUARD_LAYOUT,
  STEPSCOPE_GUARD_VALUE,
  STEPSCOPE_GUARD_IDENTITY,
  STEPSCOPE_GUARD_GRAD_MODE,
  STEPSCOPE_GUARD_GLOBAL_STATE
} stepscope_guard_kind;

// Any text may be NULL. A function is known by its name, file and line together.
typedef struct stepscope_compile {
  stepscope_compile_action action;
  const char* function;
  const char* file;
  uint32_t line;
  int64_t variant;      // From 0; negative for none.
  int64_t duration_ns;  // It ends when it is reported.
  // The guard that failed: "angle", "7.5" and "15". Recompiles are grouped by kind and guard.
  stepscope_guard_kind guard_kind;
  const char* guard;
  const char* old_value;
  const char* new_value;
  const char* reason;  // For people: the failed guard or the cause of a break.
} stepscope_compile;

STEPSCOPE_API void stepscope_report_compile(const stepscope_compile* compile);

// Memory

typedef enum stepscope_category {
  STEPSCOPE_CATEGORY_PARAMETER,
  STEPSCOPE_CATEGORY_OPTIMIZER_STATE,
  STEPSCOPE_CATEGORY_INPUT,
  STEPSCOPE_CATEGORY_TEMPORARY,
  STEPSCOPE_CATEGORY_ACTIVATION,
  STEPSCOPE_CATEGORY_GRADIENT,
  STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL,
  STEPSCOPE_CATEGORY_UNKNOWN
} stepscope_category;

// The host is -1, and a CUDA device is its index.
typedef int32_t stepscope_device;
#define STEPSCOPE_DEVICE_CPU (-1)

// `bytes` is what was asked for. The owner is the innermost open operator and module.
STEPSCOPE_API void stepscope_allocate(stepscope_device device, const void* address, int64_t bytes,
                                      stepscope_category category);
STEPSCOPE_API void stepscope_recategorize(stepscope_device device, const void* address,
                                          stepscope_category category);
// The block has had this category all along. In a process that names its "framework", that reaches
// back to the last step.
STEPSCOPE_API void stepscope_correct_category(stepscope_device device, const void* address,
                                              stepscope_category category);
// Call it before the address can be handed out again.
STEPSCOPE_API void stepscope_free(stepscope_device device, const void* address);
// All that the allocator now holds from the system, cached blocks and rounding included.
STEPSCOPE_API void stepscope_reserved(stepscope_device device, int64_t total_bytes);
// The allocator could not find `requested_bytes`, and is about to fail.
STEPSCOPE_API void stepscope_out_of_memory(stepscope_device device, int64_t requested_bytes);

// An allocator registers a census, which the probe calls when a recording starts and after events
// were dropped, and never from inside one of the six calls above. While it holds its lock, the
// allocator calls stepscope_live_block for each live block and then stepscope_census_done.
typedef void (*stepscope_census)(void* allocator);
STEPSCOPE_API void stepscope_add_allocator(stepscope_census census, void* allocator);
STEPSCOPE_API void stepscope_live_block(stepscope_device device, const void* address, int64_t bytes,
                                        stepscope_category category);
STEPSCOPE_API void stepscope_census_done(stepscope_device device, int64_t reserved_bytes);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, readability-enum-initial-value)
