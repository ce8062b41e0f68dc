/* The direct lane. */
#include "native.h"

static PyObject* publish_direct(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject* object = NULL;
  tuowei2_direct_publish_options to = {.size = sizeof to};
  if (!PyArg_ParseTuple(arguments, "Os#s#L", &object, &to.event.data, &to.event.size, &to.name.data,
                        &to.name.size, &to.ring_bytes)) {
    return NULL;
  }
  Handle* client = usable(object, kClient);
  if (client == NULL) return NULL;
  tuowei2_direct_publisher* publisher = NULL;
  PyThreadState* thread = begin_waiting(client);
  const tuowei2_code code = tuowei2_publish_direct(client->pointer, &to, &publisher);
  end_waiting(client, thread);
  return code == TUOWEI2_OK ? new_handle(kPublisher, publisher) : none_or_raise(code);
}

static PyObject* wait_for_subscribers(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject* object = NULL;
  Py_ssize_t count = 0;
  long long timeout_ns = 0;
  if (!PyArg_ParseTuple(arguments, "OnL", &object, &count, &timeout_ns)) return NULL;
  Handle* handle = usable(object, kPublisher);
  if (handle == NULL) return NULL;
  const size_t wanted = Py_MAX(count, 0);
  size_t joined = 0;
  PyThreadState* thread = begin_waiting(handle);
  const tuowei2_code code = tuowei2_direct_wait_for_subscribers(handle->pointer, wanted, timeout_ns, &joined);
  end_waiting(handle, thread);
  return code == TUOWEI2_OK ? PyBool_FromLong(joined >= wanted) : none_or_raise(code);
}

KEEPING(direct_send) {
  PyObject* object = NULL;
  PyObject* given = NULL;
  long long timeout_ns = 0;
  tuowei2_bytes payload;
  if (!PyArg_ParseTuple(arguments, "OOL", &object, &given, &timeout_ns)) return NULL;
  Handle* handle = as_payload(given, kept, &payload) ? usable(object, kPublisher) : NULL;
  if (handle == NULL) return NULL;
  PyThreadState* thread = timeout_ns != TUOWEI2_NONE ? begin_waiting(handle) : NULL;
  const tuowei2_code code = tuowei2_direct_send(handle->pointer, payload.data, payload.size, timeout_ns);
  if (thread != NULL) end_waiting(handle, thread);
  return bool_or_raise(code, TUOWEI2_FULL);
}

/* What one poll has read. It waits without the GIL, and holds it from its first callback on. */
typedef struct Reading {
  PyThreadState* thread;
  PyObject* items; /* NULL after a failure. */
} Reading;

/* Notices come inside a poll, but with the subscriber's context and not the poll's. */
static _Thread_local Reading* reading;

static bool resume_reading(void) {
  if (reading->thread != NULL) PyEval_RestoreThread(reading->thread);
  reading->thread = NULL;
  return reading->items != NULL;
}

/* A notice has no payload, and its change in place of a sequence number. */
static void keep(const tuowei2_direct_source* publisher, uint64_t missed, uint64_t number,
                 PyObject* payload) {
  PyObject* fields =
      Py_BuildValue("NKNNKK", payload, (unsigned long long)number, str_of(publisher->event),
                    str_of(publisher->name), (unsigned long long)publisher->id, (unsigned long long)missed);
  if (!append(reading->items, fields)) Py_CLEAR(reading->items);
}

static void keep_message(void* Py_UNUSED(context), const tuowei2_direct_message* message) {
  if (resume_reading())
    keep(message->publisher, message->missed, message->sequence, bytes_of(message->payload));
}

static void keep_notice(void* Py_UNUSED(context), const tuowei2_direct_notice* notice) {
  if (resume_reading()) keep(notice->publisher, notice->missed, notice->change, Py_NewRef(Py_None));
}

KEEPING(subscribe_direct) {
  PyObject* object = NULL;
  PyObject* events = NULL;
  tuowei2_direct_subscribe_options to = {.size = sizeof to, .on_notice = keep_notice};
  if (!PyArg_ParseTuple(arguments, "OO!s#I", &object, &PyTuple_Type, &events, &to.name.data, &to.name.size,
                        &to.mode)) {
    return NULL;
  }
  to.events = as_patterns(events, kept);
  to.event_count = (size_t)PyTuple_Size(events);
  Handle* client = to.events != NULL ? usable(object, kClient) : NULL;
  if (client == NULL) return NULL;
  tuowei2_direct_subscriber* subscriber = NULL;
  PyThreadState* thread = begin_waiting(client);
  const tuowei2_code code = tuowei2_subscribe_direct(client->pointer, &to, &subscriber);
  end_waiting(client, thread);
  return code == TUOWEI2_OK ? new_handle(kSubscriber, subscriber) : none_or_raise(code);
}

static PyObject* direct_poll(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject* object = NULL;
  Py_ssize_t max = 0;
  long long timeout_ns = 0;
  if (!PyArg_ParseTuple(arguments, "OnL", &object, &max, &timeout_ns)) return NULL;
  Handle* handle = usable(object, kSubscriber);
  Reading now = {.items = handle != NULL ? PyList_New(0) : NULL};
  if (now.items == NULL) return NULL;
  Reading* outer = reading;
  size_t count = 0;
  reading = &now;
  now.thread = begin_waiting(handle);
  const tuowei2_code code =
      tuowei2_direct_poll(handle->pointer, keep_message, NULL, Py_MAX(max, 0), timeout_ns, &count);
  end_waiting(handle, now.thread);
  reading = outer;
  if (code == TUOWEI2_OK || now.items == NULL) return now.items;
  Py_DECREF(now.items);
  return none_or_raise(code);
}

static PyObject* direct_descriptor(PyObject* Py_UNUSED(module), PyObject* arguments) {
  int number = -1;
  Handle* handle = handle_and_number(arguments, kSubscriber, NULL);
  if (handle == NULL) return NULL;
  const tuowei2_code code = tuowei2_direct_descriptor(handle->pointer, &number);
  return code == TUOWEI2_OK ? PyLong_FromLong(number) : none_or_raise(code);
}

PyMethodDef direct_functions[] = {FUNCTION(publish_direct), FUNCTION(wait_for_subscribers),
                                  FUNCTION(direct_send),    FUNCTION(subscribe_direct),
                                  FUNCTION(direct_poll),    FUNCTION(direct_descriptor),
                                  {NULL, NULL, 0, NULL}};
