// The C exports for subscriptions.
#include "client/api.hpp"
#include "client/registration.hpp"

namespace tuowei2::client {
namespace {

/// A copy, because a callback may free the handle under the call that runs it.
std::shared_ptr<Subscription> hold(tuowei2_subscription* handle) { return usable(handle).subscription; }

void close_quietly(Subscription& subscription) {
  subscription.dispatcher().context().log_failure([&] { subscription.close(); });
}

}  // namespace
}  // namespace tuowei2::client

using namespace tuowei2;
using namespace tuowei2::client;

tuowei2_code tuowei2_subscribe(tuowei2_client* client, const tuowei2_subscribe_options* options,
                               tuowei2_subscription** subscription) {
  return guarded([&] {
    const tuowei2_subscribe_options& given = sized(options, "tuowei2_subscribe_options");
    Callbacks callbacks{given.handler, given.on_dead_letter, own_user_context(given.context, given.release)};
    required(subscription, "subscription") = nullptr;
    const Registration registration = make_registration(given, usable(client).context->settings);
    const auto made =
        std::make_shared<Subscription>(client->context, registration, given.stop_after, std::move(callbacks));
    {
      const std::lock_guard lock{client->mutex};
      if (client->closing) throw Error{TUOWEI2_CLOSED, "the client is closed"};
      std::erase_if(client->subscriptions, [](const auto& weak) { return weak.expired(); });
      client->subscriptions.push_back(made);
    }
    try {
      made->dispatcher().attach();
      *subscription = new tuowei2_subscription{.subscription = made};
    } catch (const std::exception&) {
      close_quietly(*made);
      throw;
    }
  });
}

tuowei2_code tuowei2_subscription_get_info(tuowei2_subscription* subscription,
                                           tuowei2_subscription_info* info) {
  return guarded([&] {
    const auto held = hold(subscription);
    const std::size_t size = required(info, "info").size;
    if (size < sizeof *info) throw_wrong_size("tuowei2_subscription_info", size, sizeof *info);
    *info = {size, bytes_of(held->group()), bytes_of(held->instance()),
             held->dispatcher().link().attached() ? 1U : 0U, held->dispatcher().created_group() ? 1U : 0U};
  });
}

tuowei2_code tuowei2_subscription_wait_attached(tuowei2_subscription* subscription, int64_t timeout_ns) {
  return guarded([&] {
    const Instant deadline = deadline_after(wait_time(timeout_ns));
    if (const auto why = hold(subscription)->dispatcher().link().await(deadline, deadline)) throw Error{*why};
  });
}

tuowei2_code tuowei2_subscription_wait_ended(tuowei2_subscription* subscription, int64_t timeout_ns,
                                             int* ended) {
  return guarded([&] {
    required(ended, "ended") = 0;
    *ended = hold(subscription)->dispatcher().wait_ended(deadline_after(wait_time(timeout_ns))) ? 1 : 0;
  });
}

tuowei2_code tuowei2_poll(tuowei2_subscription* subscription, tuowei2_handler_fn handler, void* context,
                          size_t max, int64_t timeout_ns, size_t* count) {
  return guarded([&] {
    required(count, "count") = 0;
    if (handler == nullptr) throw_null("the handler");
    *count = hold(subscription)->poll(handler, context, max, wait_time(timeout_ns));
  });
}

tuowei2_code tuowei2_take(tuowei2_subscription* subscription, tuowei2_delivery** owned, size_t max,
                          int64_t timeout_ns, size_t* count) {
  return guarded([&] {
    required(count, "count") = 0;
    if (max != 0) required(owned, "owned");
    *count = hold(subscription)->take({owned, max}, wait_time(timeout_ns));
  });
}

tuowei2_code tuowei2_subscription_descriptor(tuowei2_subscription* subscription, int* descriptor) {
  return guarded([&] { required(descriptor, "descriptor") = hold(subscription)->descriptor(); });
}

tuowei2_code tuowei2_subscription_close(tuowei2_subscription* subscription) {
  return guarded([&] { hold(subscription)->close(); });
}

void tuowei2_subscription_free(tuowei2_subscription* subscription) {
  if (subscription == nullptr || subscription->process.forked()) return;
  close_quietly(*subscription->subscription);
  delete subscription;
}
