/* Between Python's values and the C API's. */
#include "native.h"

PyObject* str_of(tuowei2_bytes text) {
  return PyUnicode_DecodeUTF8(text.size != 0 ? text.data : "", (Py_ssize_t)text.size, "replace");
}

PyObject* bytes_of(tuowei2_bytes bytes) {
  return PyBytes_FromStringAndSize(bytes.data, (Py_ssize_t)bytes.size);
}

bool append(PyObject* list, PyObject* item) {
  const bool appended = item != NULL && PyList_Append(list, item) == 0;
  Py_XDECREF(item);
  return appended;
}

bool as_text(PyObject* object, const char* what, tuowei2_bytes* text) {
  if (!PyUnicode_Check(object)) {
    PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, Py_TYPE(object));
    return false;
  }
  Py_ssize_t size = 0;
  text->data = PyUnicode_AsUTF8AndSize(object, &size);
  text->size = (size_t)size;
  return text->data != NULL;
}

bool as_payload(PyObject* object, PyObject* kept, tuowei2_bytes* payload) {
  if (PyUnicode_Check(object)) return as_text(object, "the payload", payload);
  if (!PyBytes_Check(object)) {
    if (!PyObject_CheckBuffer(object)) {
      PyErr_Format(PyExc_TypeError, "the payload must be bytes or a str, not %R: see tuowei2.to_json",
                   Py_TYPE(object));
      return false;
    }
    /* A copy, because another thread could resize it while the GIL is released. */
    object = PyBytes_FromObject(object);
    if (!append(kept, object)) return false;
  }
  *payload = (tuowei2_bytes){PyBytes_AsString(object), (size_t)PyBytes_Size(object)};
  return true;
}

void* kept_array(PyObject* kept, Py_ssize_t count, size_t size) {
  PyObject* array = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)size);
  return append(kept, array) ? PyByteArray_AsString(array) : NULL;
}

tuowei2_bytes* as_patterns(PyObject* tuple, PyObject* kept) {
  tuowei2_bytes* patterns = kept_array(kept, PyTuple_Size(tuple), sizeof *patterns);
  for (Py_ssize_t i = 0; patterns != NULL && i < PyTuple_Size(tuple); ++i) {
    if (!as_text(PyTuple_GetItem(tuple, i), "a pattern", &patterns[i])) return NULL;
  }
  return patterns;
}

PyObject* with_kept(PyObject* (*function)(PyObject* arguments, PyObject* kept), PyObject* arguments) {
  PyObject* kept = PyList_New(0);
  PyObject* result = kept != NULL ? function(arguments, kept) : NULL;
  Py_XDECREF(kept);
  return result;
}
