#include "client/host.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <vector>

#include "tuowei2/error.hpp"

namespace tuowei2::client {
namespace {

struct ForkWatch {
  std::mutex mutex;
  std::vector<int> descriptors;
  std::vector<std::span<std::byte>> to_zero;
};

ForkWatch& fork_watch();

void forget_parent() {
  ForkWatch& watch = fork_watch();
  fork_count.fetch_add(1, std::memory_order_relaxed);
  for (const int descriptor : watch.descriptors) ::close(descriptor);
  watch.descriptors.clear();
  for (const std::span<std::byte> bytes : watch.to_zero) std::ranges::fill(bytes, std::byte{});
  watch.to_zero.clear();
  watch.mutex.unlock();
}

ForkWatch& fork_watch() {
  // Never destroyed, because a static Client may outlive it.
  static auto* const watch = [] {
    ::pthread_atfork([] { fork_watch().mutex.lock(); }, [] { fork_watch().mutex.unlock(); }, forget_parent);
    return new ForkWatch;
  }();
  return *watch;
}

/// A new thread inherits the mask, and so is never without it.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    ::sigfillset(&blocked);
    // A fault in a handler must still reach the host's crash reporter, or its virtual machine.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) ::sigdelset(&blocked, fault);
    ::pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

ProcessMark::ProcessMark() : forks_{fork_count.load(std::memory_order_relaxed)} { fork_watch(); }

void ProcessMark::throw_forked() {
  throw Error{TUOWEI2_FORKED, "this handle belongs to the parent process: make a new client after fork()"};
}

ClosedInChild::ClosedInChild(int descriptor) : descriptor_{descriptor} {
  const std::lock_guard lock{fork_watch().mutex};
  fork_watch().descriptors.push_back(descriptor);
}

ClosedInChild::~ClosedInChild() {
  const std::lock_guard lock{fork_watch().mutex};
  std::erase(fork_watch().descriptors, descriptor_);
}

ZeroedInChild::ZeroedInChild(std::span<std::byte> bytes) : start_{bytes.data()} {
  const std::lock_guard lock{fork_watch().mutex};
  fork_watch().to_zero.push_back(bytes);
}

ZeroedInChild::~ZeroedInChild() {
  const std::lock_guard lock{fork_watch().mutex};
  std::erase_if(fork_watch().to_zero, [&](std::span<std::byte> bytes) { return bytes.data() == start_; });
}

void PrivateDescriptor::redirect_to(const os::Descriptor& other) const {
  if (::dup3(other.get(), get(), O_CLOEXEC) < 0) os::throw_errno("replace a descriptor");
}

std::thread start_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  try {
    return std::thread{[name, body = std::move(body)] {
      ::pthread_setname_np(::pthread_self(), name);
      body();
    }};
  } catch (const std::system_error& failure) {
    throw Error{TUOWEI2_SYSTEM, fmt::format("cannot start a thread: {}", failure.what())};
  }
}

void finish_thread(std::thread& thread) {
  if (!thread.joinable()) return;
  if (thread.get_id() == std::this_thread::get_id()) {
    thread.detach();
  } else {
    thread.join();
  }
}

}  // namespace tuowei2::client
