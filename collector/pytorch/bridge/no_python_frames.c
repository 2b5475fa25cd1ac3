// For a Python whose headers are missing or do not fit: no thread seems to run Python.
#include "python_frames.h"

// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)
const python_frame* python_innermost_frame(void) { return NULL; }
const python_frame* python_caller_of(const python_frame* frame) { return NULL; }
python_position python_position_of(const python_frame* frame) { return (python_position){0}; }
const void* python_first_argument(const python_frame* frame) { return NULL; }
int python_line_at(const python_position* position) { return 0; }
size_t python_file_at(const python_position* position, char* buffer, size_t size) { return 0; }
int python_ask(const void* function, python_objects first, python_objects second) { return 0; }
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
