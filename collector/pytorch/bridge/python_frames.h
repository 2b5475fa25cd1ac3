// The calling thread's own Python frames. They stand still while it runs an operator, so they can
// be read without the GIL, which PyTorch has released by then.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C.
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct python_frame python_frame;

// A point in the code. An address can pass to other code, so the file and first line confirm it.
typedef struct python_position {
  const void* code;  // NULL for a frame of the interpreter's own.
  const void* file;
  int first_line;
  int offset;
} python_position;

// These two give NULL where there is no more Python.
const python_frame* python_innermost_frame(void);
const python_frame* python_caller_of(const python_frame* frame);

python_position python_position_of(const python_frame* frame);
// NULL if it has none. Only for a frame with code.
const void* python_first_argument(const python_frame* frame);

// 0 if unknown.
int python_line_at(const python_position* position);
// Writes as much of the file's name as fits, in UTF-8, and returns its length.
size_t python_file_at(const python_position* position, char* buffer, size_t size);

typedef struct python_objects {
  const void* const* items;
  size_t count;
} python_objects;

// Takes the GIL, and calls `function` with a tuple of each. Returns 0 if that answers False. What
// a signal handler raises meanwhile is raised again in the program, once Python goes on there.
int python_ask(const void* function, python_objects first, python_objects second);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)
