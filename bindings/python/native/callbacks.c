/* Running Python on the library's threads. */
#include "native.h"

#include <pthread.h>

static pthread_key_t kept_state;

/* By now the thread may have lost Python's own key to `state`, so that Ensure makes it another. */
static void drop_state(void* state) {
  if (!Py_IsInitialized()) return;
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyThreadState_Clear(state);
  PyGILState_Release(gil);
  PyThreadState_Delete(state);
}

bool init_callbacks(void) { return pthread_key_create(&kept_state, drop_state) == 0; }

PyGILState_STATE enter_python(void) {
  /* One state for the thread's whole life: one for each call is slow, and would forget threading.local. */
  if (PyGILState_GetThisThreadState() == NULL) {
    PyGILState_Ensure();
    pthread_setspecific(kept_state, PyEval_SaveThread());
  }
  return PyGILState_Ensure();
}

PyObject* call_back(PyObject* callback, PyObject* arguments) {
  PyObject* result = arguments != NULL ? PyObject_CallObject(callback, arguments) : NULL;
  if (result == NULL) PyErr_WriteUnraisable(callback);
  Py_XDECREF(arguments);
  return result;
}
