#include "jvm.hpp"

namespace tuowei2::java {
namespace {

JavaVM* machine = nullptr;
Upcalls known_upcalls{};

struct Attachment {
  ~Attachment() {
    if (env != nullptr) machine->DetachCurrentThread();
  }
  JNIEnv* env = nullptr;
};

}  // namespace

const Upcalls& upcalls() { return known_upcalls; }

JNIEnv* this_thread_env() {
  void* env = nullptr;
  if (machine->GetEnv(&env, JNI_VERSION_10) == JNI_OK) return static_cast<JNIEnv*>(env);
  if (machine->AttachCurrentThreadAsDaemon(&env, nullptr) != JNI_OK) return nullptr;
  thread_local Attachment attachment;
  return attachment.env = static_cast<JNIEnv*>(env);
}

bool report_exception(JNIEnv* env) {
  if (env->ExceptionCheck() == JNI_FALSE) return false;
  env->ExceptionDescribe();  // And clears it.
  return true;
}

bool succeeded(JNIEnv* env, tuowei2_code code) {
  if (code == TUOWEI2_OK) return true;
  if (jbyteArray text = to_java(env, tuowei2_last_error())) {
    env->CallStaticVoidMethod(upcalls().owner, upcalls().fail, static_cast<jint>(code), text);
  }
  return false;
}

jbyteArray to_java(JNIEnv* env, tuowei2_bytes bytes) {
  const auto size = static_cast<jsize>(bytes.size);
  jbyteArray array = env->NewByteArray(size);
  if (array != nullptr) env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data));
  return array;
}

}  // namespace tuowei2::java

extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* machine, void* /*reserved*/) {
  using namespace tuowei2;
  java::machine = machine;
  JNIEnv* env = java::this_thread_env();
  jclass owner = env->FindClass("io/github/tuowei/Native");
  const auto find = [&](const char* name, const char* signature) {
    return env->ExceptionCheck() == JNI_TRUE ? nullptr : env->GetStaticMethodID(owner, name, signature);
  };
  java::known_upcalls = {.fail = find("fail", "(I[B)V"),
                         .log = find("log", "(I[B)V"),
                         .sent = find("sent", "(Ljava/util/concurrent/CompletableFuture;I[B)V"),
                         .deliver = find("deliver", "(Lio/github/tuowei/Dispatcher;J)V"),
                         .dead_letter = find("deadLetter", "(Lio/github/tuowei/Dispatcher;JJ[B)V")};
  if (env->ExceptionCheck() == JNI_TRUE) return JNI_ERR;
  java::known_upcalls.owner = static_cast<jclass>(env->NewGlobalRef(owner));
  return JNI_VERSION_10;
}
