/* Handles, which make a stale pointer an exception, and the module itself. */
#include "native.h"

#include <pthread.h>
#include <string.h>

static PyTypeObject* handle_type;
static PyObject* error_of;
static unsigned forks;

PyObject* make_error(tuowei2_code code, const char* text, size_t accepted) {
  return PyObject_CallFunction(error_of, "iNn", code, str_of((tuowei2_bytes){text, strlen(text)}),
                               (Py_ssize_t)accepted);
}

static PyObject* raise_made(PyObject* error) {
  if (error != NULL) PyErr_SetObject((PyObject*)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

static void raise_error(tuowei2_code code, const char* text) { raise_made(make_error(code, text, 0)); }

PyObject* raise_after(tuowei2_code code, size_t accepted) {
  return raise_made(make_error(code, tuowei2_last_error(), accepted));
}

PyObject* none_or_raise(tuowei2_code code) {
  return code == TUOWEI2_OK ? Py_NewRef(Py_None) : raise_after(code, 0);
}

PyObject* bool_or_raise(tuowei2_code code, tuowei2_code refusal) {
  return code == TUOWEI2_OK || code == refusal ? PyBool_FromLong(code == TUOWEI2_OK) : none_or_raise(code);
}

void free_pointer(Kind kind, void* pointer) {
  if (pointer == NULL || kind == kBorrowed) return;
  if (kind == kOwned) {
    static const char reason[] = "the delivery was dropped without a result";
    const tuowei2_result retry = {sizeof retry, {reason, sizeof reason - 1}, 0, TUOWEI2_RETRY};
    tuowei2_delivery* delivery = pointer;
    tuowei2_settle(&delivery, &retry, 1);
    return;
  }
  PyThreadState* thread = PyEval_SaveThread(); /* These wait for callbacks, which need the GIL. */
  if (kind == kClient) tuowei2_client_free(pointer);
  if (kind == kSubscription) tuowei2_subscription_free(pointer);
  if (kind == kPublisher) tuowei2_direct_publisher_free(pointer);
  if (kind == kSubscriber) tuowei2_direct_subscriber_free(pointer);
  PyEval_RestoreThread(thread);
}

PyObject* new_handle(Kind kind, void* pointer) {
  Handle* handle = (Handle*)PyType_GenericAlloc(handle_type, 0);
  if (handle == NULL) {
    free_pointer(kind, pointer);
    return NULL;
  }
  handle->pointer = pointer;
  handle->kind = kind;
  handle->forks = forks;
  return (PyObject*)handle;
}

void end_handle(Handle* handle) {
  handle->ended = true;
  if (handle->callers != 0) return;
  void* pointer = handle->pointer;
  handle->pointer = NULL;
  free_pointer(handle->kind, pointer);
}

static bool is_handle(PyObject* object) {
  if (Py_TYPE(object) != handle_type) PyErr_SetString(PyExc_TypeError, "a handle is needed");
  return Py_TYPE(object) == handle_type;
}

Handle* usable(PyObject* object, Kind kind) {
  static const char* const why_ended[] = {
      [kClient] = "the client is closed",
      [kSubscription] = "the subscription is closed",
      [kBorrowed] = "this delivery's handler has returned, or has deferred it",
      [kOwned] = "this delivery is already settled",
      [kPublisher] = "the publisher is closed",
      [kSubscriber] = "the subscriber is closed"};
  if (!is_handle(object)) return NULL;
  Handle* handle = (Handle*)object;
  if (handle->forks != forks) {
    raise_error(TUOWEI2_FORKED, "this object belongs to the parent process: make a new Client after fork()");
  } else if (handle->ended) {
    raise_error(TUOWEI2_CLOSED, why_ended[handle->kind]);
  } else if (handle->kind != kind && !(kind == kBorrowed && handle->kind == kOwned)) {
    raise_error(TUOWEI2_INVALID, kind == kOwned
                                     ? "a handler gives its result by returning it, unless it defers"
                                     : "this is the wrong kind of handle");
  } else if (handle->callers != 0 && (kind == kPublisher || kind == kSubscriber)) {
    raise_error(TUOWEI2_INVALID, "another call is still using it: the direct lane takes one at a time");
  } else {
    return handle;
  }
  return NULL;
}

Handle* handle_and_number(PyObject* arguments, Kind kind, long long* number) {
  PyObject* object = NULL;
  return PyArg_ParseTuple(arguments, number != NULL ? "OL" : "O", &object, number) ? usable(object, kind)
                                                                                   : NULL;
}

PyThreadState* begin_waiting(Handle* handle) {
  ++handle->callers;
  return PyEval_SaveThread();
}

void end_waiting(Handle* handle, PyThreadState* thread) {
  if (thread != NULL) PyEval_RestoreThread(thread);
  --handle->callers;
  if (handle->ended) end_handle(handle);
}

static PyObject* end(PyObject* Py_UNUSED(module), PyObject* object) {
  if (!is_handle(object)) return NULL;
  end_handle((Handle*)object);
  Py_RETURN_NONE;
}

static void destroy_handle(PyObject* object) {
  /* Freeing can run Python code, while an exception is on its way up. */
  PyObject* raised[3];
  PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
  end_handle((Handle*)object);
  PyErr_Restore(raised[0], raised[1], raised[2]);
  PyObject_Free(object);
  Py_DECREF(handle_type);
}

static void count_fork(void) { ++forks; }

static bool fill(PyObject* module) {
  static PyType_Slot slots[] = {{Py_tp_dealloc, (void*)destroy_handle}, {0, NULL}};
  static PyType_Spec spec = {"tuowei2._native.Handle", sizeof(Handle), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  if (pthread_atfork(NULL, NULL, count_fork) != 0 || !init_callbacks()) {
    PyErr_NoMemory();
    return false;
  }
  PyObject* errors = PyImport_ImportModule("tuowei2._errors");
  if (errors == NULL) return false;
  error_of = PyObject_GetAttrString(errors, "error_of");
  Py_DECREF(errors);
  if (error_of == NULL) return false;
  handle_type = (PyTypeObject*)PyType_FromSpec(&spec);
  return handle_type != NULL && PyModule_AddType(module, handle_type) == 0 &&
         PyModule_AddStringConstant(module, "VERSION", tuowei2_version()) == 0 &&
         PyModule_AddFunctions(module, client_functions) == 0 &&
         PyModule_AddFunctions(module, subscribe_functions) == 0 &&
         PyModule_AddFunctions(module, direct_functions) == 0;
}

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef functions[] = {{"end", end, METH_O, NULL}, {NULL, NULL, 0, NULL}};
  static PyModuleDef definition = {
      .m_base = PyModuleDef_HEAD_INIT, .m_name = "tuowei2._native", .m_size = -1, .m_methods = functions};
  PyObject* module = PyModule_Create(&definition);
  if (module != NULL && !fill(module)) Py_CLEAR(module);
  return module;
}
