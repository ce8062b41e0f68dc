// The JNI entry points for endpoints. A delivery crosses once, on the library thread that runs its handler.
#include <bit>

#include "jvm.hpp"

namespace tuowei2::java {
namespace {

/// One library thread's fields, and a direct buffer through which Java copies them.
class Window {
 public:
  explicit Window(JNIEnv* thread_env) : env{thread_env} {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() {
    // Asked for again, because the virtual machine may have gone.
    if (buffer_ != nullptr && this_thread_env() != nullptr) env->DeleteGlobalRef(buffer_);
  }

  /// For ReceivedMessage.
  void write(const tuowei2_delivery& delivery) {
    fields.number(static_cast<std::int64_t>(delivery.id));
    fields.number(delivery.timestamp_ns);
    fields.number(delivery.retry_count);
    fields.number(delivery.redriven);
    fields.bytes(delivery.payload);
    fields.bytes(delivery.event);
    fields.bytes(delivery.key);
    fields.bytes(tuowei2_delivery_trace_id(&delivery));
    const tuowei2_header* headers = nullptr;
    const std::size_t count = tuowei2_delivery_headers(&delivery, &headers);
    for (const tuowei2_header& header : std::span{headers, count}) {
      fields.bytes(header.name);
      fields.bytes(header.value);
    }
  }

  /// Null if the heap is full.
  jobject buffer() {
    const std::span storage = fields.storage();
    if (buffer_ != nullptr && storage.data() == shown_.data() && storage.size() == shown_.size())
      return buffer_;
    env->DeleteGlobalRef(buffer_);
    jobject local = env->NewDirectByteBuffer(storage.data(), static_cast<jlong>(storage.size()));
    report_exception(env);
    buffer_ = env->NewGlobalRef(local);
    env->DeleteLocalRef(local);
    shown_ = storage;
    return buffer_;
  }

  jint size() const { return static_cast<jint>(fields.size()); }

  /// One large payload must not cost each thread its size for good.
  void clear() {
    if (fields.size() > std::size_t{1} << 20) fields = {};
    fields.clear();
  }

  JNIEnv* const env;
  FieldWriter fields;

 private:
  std::span<char> shown_;
  jobject buffer_ = nullptr;
};

Window* this_thread_window() {
  thread_local constinit Window* made = nullptr;
  if (made != nullptr) return made;
  JNIEnv* env = this_thread_env();
  if (env == nullptr) return nullptr;
  thread_local Window window{env};  // Made after the attachment, and so destroyed before it.
  return made = &window;
}

tuowei2_verdict run_handler(void* dispatcher, const tuowei2_delivery* delivery) {
  Window* window = this_thread_window();
  if (window == nullptr) return TUOWEI2_RETRY;
  window->write(*delivery);
  const std::array<jvalue, 4> arguments{{{.l = static_cast<jobject>(dispatcher)},
                                         {.l = window->buffer()},
                                         {.i = window->size()},
                                         {.j = reinterpret_cast<jlong>(delivery)}}};
  const jint acked = window->env->CallStaticIntMethodA(upcalls().owner, upcalls().deliver, arguments.data());
  window->clear();
  return !report_exception(window->env) && acked != 0 ? TUOWEI2_ACK : TUOWEI2_RETRY;
}

void run_dead_letter(void* dispatcher, const tuowei2_delivery* message, std::uint64_t attempts,
                     tuowei2_bytes reason) {
  Window* window = this_thread_window();
  if (window == nullptr) return;
  window->fields.number(static_cast<std::int64_t>(attempts));
  window->fields.bytes(reason);
  window->write(*message);
  window->env->CallStaticVoidMethod(upcalls().owner, upcalls().dead_letter, static_cast<jobject>(dispatcher),
                                    window->buffer(), window->size());
  report_exception(window->env);
  window->clear();
}

void release_dispatcher(void* dispatcher) {
  if (JNIEnv* env = this_thread_env()) env->DeleteGlobalRef(static_cast<jobject>(dispatcher));
}

}  // namespace

/// `fields` is what TuoweiEndpoint wrote.
TUOWEI2_NATIVE(jlong, subscribe, jlong client, jbyteArray fields, jobject dispatcher) {
  const Copy copy{env, fields};
  FieldReader reader{copy.bytes()};
  tuowei2_subscribe_options options{.size = sizeof options,
                                    .group = reader.bytes(),
                                    .instance = reader.bytes(),
                                    .handler = run_handler,
                                    .on_dead_letter = reader.number() != 0 ? run_dead_letter : nullptr,
                                    .release = release_dispatcher,
                                    .context = env->NewGlobalRef(dispatcher)};
  for (tuowei2_limits* limits : {&options.limits, &options.group_limits}) {
    *limits = {std::bit_cast<double>(reader.number()), reader.number(), reader.number()};
  }
  options.weight = reader.number();
  options.max_retry = reader.number();
  options.ack_timeout_ns = reader.number();
  options.backoff_ns = reader.number();
  options.temporary = static_cast<std::uint32_t>(reader.number());
  std::vector<tuowei2_bytes> events;
  while (!reader.done()) events.push_back(reader.bytes());
  options.events = events.data();
  options.event_count = events.size();

  tuowei2_subscription* subscription = nullptr;
  succeeded(env, tuowei2_subscribe(from_handle<tuowei2_client>(client), &options, &subscription));
  return reinterpret_cast<jlong>(subscription);
}

TUOWEI2_NATIVE(jboolean, awaitAttached, jlong subscription, jlong timeout_ns) {
  const tuowei2_code code =
      tuowei2_subscription_wait_attached(from_handle<tuowei2_subscription>(subscription), timeout_ns);
  return code != TUOWEI2_NO_SUPERVISOR && succeeded(env, code) ? JNI_TRUE : JNI_FALSE;
}

TUOWEI2_NATIVE(void, awaitEnded, jlong subscription) {
  int ended = 0;
  succeeded(env, tuowei2_subscription_wait_ended(from_handle<tuowei2_subscription>(subscription),
                                                 TUOWEI2_UNLIMITED, &ended));
}

TUOWEI2_NATIVE(void, closeSubscription, jlong subscription) {
  succeeded(env, tuowei2_subscription_close(from_handle<tuowei2_subscription>(subscription)));
}

TUOWEI2_NATIVE(void, freeSubscription, jlong subscription) {
  tuowei2_subscription_free(from_handle<tuowei2_subscription>(subscription));
}

TUOWEI2_NATIVE(void, setResult, jlong delivery, jint verdict, jbyteArray text, jlong delay_ns) {
  const Copy copy{env, text};
  const tuowei2_result result{sizeof result,
                              {copy.bytes().data(), copy.bytes().size()},
                              delay_ns,
                              static_cast<std::uint32_t>(verdict)};
  succeeded(env, tuowei2_delivery_set_result(from_handle<tuowei2_delivery>(delivery), &result));
}

TUOWEI2_NATIVE(void, extend, jlong delivery, jlong time_ns) {
  succeeded(env, tuowei2_delivery_extend(from_handle<tuowei2_delivery>(delivery), time_ns));
}

TUOWEI2_NATIVE(jboolean, superseded, jlong delivery) {
  return tuowei2_delivery_superseded(from_handle<tuowei2_delivery>(delivery)) != 0 ? JNI_TRUE : JNI_FALSE;
}

}  // namespace tuowei2::java
