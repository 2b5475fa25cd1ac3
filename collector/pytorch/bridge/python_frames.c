// C, because the interpreter's internal headers are not C++.
#define Py_BUILD_CORE 1
#include <Python.h>
// Python's header must come first.
#include "python_frames.h"

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe.h>
typedef _PyInterpreterFrame Frame;
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
typedef _PyInterpreterFrame Frame;
#else
#include <frameobject.h>
typedef PyFrameObject Frame;
#endif

const python_frame* python_innermost_frame(void) {
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == NULL) return NULL;
#if PY_VERSION_HEX >= 0x030D0000
  return (const python_frame*)thread->current_frame;
#elif PY_VERSION_HEX >= 0x030B0000
  return (const python_frame*)thread->cframe->current_frame;
#else
  return (const python_frame*)thread->frame;
#endif
}

const python_frame* python_caller_of(const python_frame* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return (const python_frame*)((const Frame*)frame)->previous;
#else
  return (const python_frame*)((const Frame*)frame)->f_back;
#endif
}

static PyCodeObject* code_of(Frame* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  if (_PyFrame_IsIncomplete(frame)) return NULL;
#endif
#if PY_VERSION_HEX >= 0x030D0000
  return _PyFrame_GetCode(frame);
#else
  return frame->f_code;
#endif
}

python_position python_position_of(const python_frame* frame) {
  Frame* own = (Frame*)frame;
  const PyCodeObject* code = code_of(own);
  if (code == NULL) return (python_position){0};
#if PY_VERSION_HEX >= 0x030B0000
  const int offset = 2 * _PyInterpreterFrame_LASTI(own);
#elif PY_VERSION_HEX >= 0x030A0000
  const int offset = 2 * own->f_lasti;
#else
  const int offset = own->f_lasti;
#endif
  return (python_position){code, code->co_filename, code->co_firstlineno, offset};
}

const void* python_first_argument(const python_frame* frame) {
  Frame* own = (Frame*)frame;
  if (code_of(own)->co_argcount == 0) return NULL;
#if PY_VERSION_HEX >= 0x030E0000
  return PyStackRef_IsNull(own->localsplus[0]) ? NULL
                                               : PyStackRef_AsPyObjectBorrow(own->localsplus[0]);
#elif PY_VERSION_HEX >= 0x030B0000
  return own->localsplus[0];
#else
  return own->f_localsplus[0];
#endif
}

int python_line_at(const python_position* position) {
  const int line = PyCode_Addr2Line((PyCodeObject*)position->code, position->offset);
  return line > 0 ? line : 0;
}

static size_t encode(Py_UCS4 letter, char* out) {
  static const unsigned char first_byte[] = {0x00, 0xC0, 0xE0, 0xF0};
  const size_t more = (size_t)(letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
  out[0] = (char)(first_byte[more] | letter >> (6 * more));
  for (size_t at = 1; at <= more; ++at) out[at] = (char)(0x80 | (letter >> 6 * (more - at) & 0x3F));
  return more + 1;
}

// Python's own conversion may allocate, and so needs the GIL.
size_t python_file_at(const python_position* position, char* buffer, size_t size) {
  PyObject* file = (PyObject*)position->file;
  size_t used = 0;
  for (Py_ssize_t at = 0; at < PyUnicode_GET_LENGTH(file) && used + 4 <= size; ++at) {
    used += encode(PyUnicode_READ_CHAR(file, at), buffer + used);
  }
  return used;
}

static PyObject* tuple_of(python_objects objects) {
  PyObject* tuple = PyTuple_New((Py_ssize_t)objects.count);
  for (size_t at = 0; tuple != NULL && at < objects.count; ++at) {
    Py_INCREF((PyObject*)objects.items[at]);
    PyTuple_SetItem(tuple, (Py_ssize_t)at, (PyObject*)objects.items[at]);
  }
  return tuple;
}

static int raise_again(void* error) {
  PyErr_SetObject((PyObject*)Py_TYPE((PyObject*)error), error);
  Py_DECREF((PyObject*)error);
  return -1;
}

// Pending calls run on the main thread, which is also the only one that handles signals.
static void postpone_error(void) {
  PyObject* type = NULL;
  PyObject* error = NULL;
  PyObject* traceback = NULL;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  if (error != NULL && Py_AddPendingCall(raise_again, error) != 0) Py_DECREF(error);
}

int python_ask(const void* function, python_objects first, python_objects second) {
  const PyGILState_STATE before = PyGILState_Ensure();
  PyObject* answer =
      PyObject_CallFunction((PyObject*)function, "NN", tuple_of(first), tuple_of(second));
  if (answer == NULL) postpone_error();
  const int agrees = answer != Py_False;
  Py_XDECREF(answer);
  PyGILState_Release(before);
  return agrees;
}
