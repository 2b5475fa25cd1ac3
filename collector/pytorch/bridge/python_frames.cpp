#include "python_frames.h"

#include <cstddef>
#include <cstring>

#include "collector/sampler/python_code.h"
#include "collector/sampler/python_layout.h"

// All but the first are of Python's stable interface.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" {
extern char _PyRuntime[];
extern char _Py_FalseStruct[];
const void* PyGILState_GetThisThreadState();
int PyGILState_Ensure();
void PyGILState_Release(int before);
void Py_IncRef(const void* object);
void Py_DecRef(const void* object);
void* PyTuple_New(std::ptrdiff_t size);
int PyTuple_SetItem(void* tuple, std::ptrdiff_t index, const void* item);
void* PyObject_CallFunction(const void* function, const char* format, ...);
void PyErr_Fetch(void** type, void** error, void** traceback);
void PyErr_NormalizeException(void** type, void** error, void** traceback);
void PyErr_SetObject(const void* type, const void* error);
int Py_AddPendingCall(int (*function)(void*), void* argument);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

namespace stepscope::bridge {
namespace {

sampler::PythonLayout python_layout;

const char* place_in(const void* record, std::size_t offset) {
  return static_cast<const char*>(record) + offset;
}

template <class Value = const void*>
Value member_of(const void* record, std::size_t offset) {
  Value value{};
  std::memcpy(static_cast<void*>(&value), place_in(record, offset), sizeof(Value));
  return value;
}

const void* reference_in(const PythonFrame* frame, std::size_t offset) {
  const auto bits = member_of<std::uintptr_t>(frame, offset) & sampler::PythonLayout::pointer_mask;
  return reinterpret_cast<const void*>(bits);  // NOLINT(performance-no-int-to-ptr)
}

const void* bytecode_of(const PythonFrame* frame, const void* code) {
  if (!python_layout.has_bytecode_copies()) return place_in(code, python_layout.code.bytecode);
  const auto copy = member_of<std::uint32_t>(frame, python_layout.frame.copy);
  return member_of(member_of(code, python_layout.code.copies), sampler::place_of_copy(copy));
}

void* tuple_of(const std::vector<const void*>& objects) {
  void* tuple = PyTuple_New(static_cast<std::ptrdiff_t>(objects.size()));
  for (std::size_t at = 0; tuple != nullptr && at < objects.size(); ++at) {
    Py_IncRef(objects[at]);
    PyTuple_SetItem(tuple, static_cast<std::ptrdiff_t>(at), objects[at]);
  }
  return tuple;
}

int raise_again(void* error) {
  PyErr_SetObject(member_of(error, python_layout.type_of_object), error);
  Py_DecRef(error);
  return -1;
}

// Pending calls run on the main thread, which is also the only one that handles signals.
void postpone_error() {
  void* type = nullptr;
  void* error = nullptr;
  void* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  Py_DecRef(type);
  Py_DecRef(traceback);
  if (error != nullptr && Py_AddPendingCall(raise_again, error) != 0) Py_DecRef(error);
}

}  // namespace

bool know_python(std::uint64_t version) {
  constexpr std::uint64_t first_to_publish = 0x030D'0000;
  const auto layout = sampler::find_layout(
      version, version >= first_to_publish ? member_of<sampler::PublishedOffsets>(_PyRuntime, 0)
                                           : sampler::PublishedOffsets{});
  if (layout) python_layout = *layout;
  return layout.has_value();
}

const PythonFrame* python_innermost_frame() {
  const void* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return nullptr;
  const void* frame = member_of(thread, python_layout.thread.frame);
  if (python_layout.has_frame_record()) frame = member_of(frame, python_layout.thread.in_record);
  return static_cast<const PythonFrame*>(frame);
}

const PythonFrame* python_caller_of(const PythonFrame* frame) {
  return member_of<const PythonFrame*>(frame, python_layout.frame.caller);
}

PythonPosition python_position_of(const PythonFrame* frame) {
  const sampler::PythonLayout& layout = python_layout;
  if (layout.is_entry_frame(member_of<std::int8_t>(frame, layout.frame.owner))) return {};
  const void* code = reference_in(frame, layout.frame.code);
  const auto first_line = member_of<std::int32_t>(code, layout.code.first_line);
  if (first_line <= 0) return {};
  const std::int64_t offset =
      layout.offset_of(member_of<std::uint64_t>(frame, layout.frame.instruction),
                       reinterpret_cast<std::uintptr_t>(bytecode_of(frame, code)));
  return {code, member_of(code, layout.code.file), first_line, static_cast<std::int32_t>(offset)};
}

bool python_frame_runs(const PythonFrame* frame, const void* code) {
  return reference_in(frame, python_layout.frame.code) == code;
}

const void* python_first_argument(const PythonFrame* frame) {
  const void* code = reference_in(frame, python_layout.frame.code);
  if (member_of<std::int32_t>(code, python_layout.code.argument_count) == 0) return nullptr;
  return reference_in(frame, python_layout.frame.locals);
}

std::uint32_t python_line_at(const PythonPosition& position) {
  const void* lines = member_of(position.code, python_layout.code.lines);
  const std::string_view table{place_in(lines, python_layout.bytes.data),
                               member_of<std::size_t>(lines, python_layout.bytes.size)};
  return sampler::line_at(python_layout.minor, table, position.first_line, position.offset);
}

// Python's own conversion may allocate, and so needs the GIL.
std::string python_file_at(const PythonPosition& position) {
  const auto letters =
      python_layout.letters_of(member_of<std::uint32_t>(position.file, python_layout.text.state));
  if (!letters) return {};
  const auto length = member_of<std::size_t>(position.file, python_layout.text.length);
  return sampler::letters_as_utf8({place_in(position.file, letters->data), length * letters->width},
                                  letters->width);
}

bool python_ask(const void* function, const std::vector<const void*>& first,
                const std::vector<const void*>& second) {
  const int before = PyGILState_Ensure();
  const void* answer = PyObject_CallFunction(function, "NN", tuple_of(first), tuple_of(second));
  if (answer == nullptr) postpone_error();
  const bool agrees = answer != _Py_FalseStruct;
  Py_DecRef(answer);
  PyGILState_Release(before);
  return agrees;
}

}  // namespace stepscope::bridge
