#include "collector/probe/python/interpreter.h"

namespace stepscope::probe::python {

Interpreter interpreter{};
Bridge bridge{};

extern "C" {

// Puts the built-in functions into the dictionary `functions`. `look_up` is dlsym.
STEPSCOPE_API void stepscope_private_start_python(void* (*look_up)(void*, const char*),
                                                  Object* callbacks, Object* plain_sources,
                                                  Object* functions) {
  const auto find = [&]<class Pointer>(Pointer& pointer, const char* symbol) {
    pointer = reinterpret_cast<Pointer>(look_up(nullptr, symbol));
  };
  find(interpreter.none, "_Py_NoneStruct");
  find(interpreter.yes, "_Py_TrueStruct");
  find(interpreter.no, "_Py_FalseStruct");
  find(interpreter.keep, "Py_IncRef");
  find(interpreter.release, "Py_DecRef");
  find(interpreter.error, "PyErr_Occurred");
  find(interpreter.call, "PyObject_Call");
  find(interpreter.call_method, "PyObject_CallMethod");
  find(interpreter.make_function, "PyCFunction_NewEx");
  find(interpreter.make_number, "PyLong_FromUnsignedLongLong");
  find(interpreter.number_in, "PyLong_AsUnsignedLongLongMask");
  find(interpreter.real_in, "PyFloat_AsDouble");
  find(interpreter.text_in, "PyBytes_AsString");
  find(interpreter.size_of, "PyObject_Size");
  find(interpreter.item_at, "PyTuple_GetItem");
  find(interpreter.item_of, "PyDict_GetItem");
  find(interpreter.item_named, "PyDict_GetItemString");
  find(interpreter.set_item, "PyDict_SetItemString");
  interpreter.callbacks = shared(callbacks);
  interpreter.plain_sources = shared(plain_sources);
  for (const auto definitions : {event_functions(), hook_functions(), loop_functions()}) {
    for (const Definition& definition : definitions) {
      Object* const function = interpreter.make_function(&definition, nullptr, nullptr);
      if (function == nullptr) return;
      interpreter.set_item(functions, definition.name, function);
      interpreter.release(function);
    }
  }
}

STEPSCOPE_API void stepscope_private_use_bridge(decltype(Bridge::set_activity) set_activity,
                                                decltype(Bridge::site_here) site_here,
                                                decltype(Bridge::hash_stack) hash_stack) {
  bridge = {set_activity, site_here, hash_stack};
}
}

}  // namespace stepscope::probe::python
