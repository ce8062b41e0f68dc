#include "process/scene/roles.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>

namespace tuowei2::scene {
namespace {

/// Starts a payload. The rest is filler that follows from the message's number.
struct Preface {
  checker::Message message;
  std::uint64_t key;
  std::uint64_t payload_bytes;
  Script script;
};

char filler_for(checker::Message message) { return static_cast<char>('a' + message % 26); }
std::string key_text(std::uint64_t key) { return key == checker::kNoKey ? "" : fmt::format("key-{}", key); }

Preface preface_of(std::string_view payload) {
  Preface preface{};
  if (payload.size() >= sizeof preface) std::memcpy(&preface, payload.data(), sizeof preface);
  return preface;
}

checker::Level level_of(Wait wait) {
  if (wait == Wait::kStored) return checker::Level::kStored;
  return wait == Wait::kDurable ? checker::Level::kDurable : checker::Level::kHandled;
}

checker::Result result_for(const Script& script, const Delivery& delivery, const Record& record) {
  if (delivery.retry_count() < script.failures || (script.fails_until_release && !record.released())) {
    return checker::Result::kRetry;
  }
  return script.fatal && !delivery.redriven() ? checker::Result::kFatal : checker::Result::kAck;
}

}  // namespace

std::string group_name(checker::Group group) { return fmt::format("g{}", group); }
std::vector<std::string> patterns_of(checker::Group group) { return {group_name(group) + ".*", "all.>"}; }

Poster::Poster(Client& client, Record& record, checker::Process process)
    : client_{client}, record_{record}, process_{process}, thread_{record.unique_number()} {}

checker::Message Poster::post(const Post& post) {
  const checker::Message number = record_.unique_number();
  std::string payload(sizeof(Preface) + post.filler_bytes, filler_for(number));
  const Preface preface{number, post.key, payload.size(), post.script};
  std::memcpy(payload.data(), &preface, sizeof preface);
  const std::string event =
      std::has_single_bit(post.targets) ? group_name(std::countr_zero(post.targets)) + ".work" : "all.work";
  const std::string key = key_text(post.key);
  const Message message{.event = event, .payload = payload, .key = key};

  const auto record_outcome = [&record = record_, number, wait = post.wait, unhandled = unhandled_](
                                  const Status& status, const Receipt& receipt) {
    if (wait == Wait::kHandled) --*unhandled;
    if (status.ok()) {
      record.add(checker::Confirmed{number, level_of(wait), receipt.id});
    } else if (status.code() != TUOWEI2_OUTCOME_UNKNOWN) {
      record.add(checker::Refused{number});
    }
  };
  record_.add(checker::SendBegun{number, process_, thread_, post.key, post.targets, 0});
  if (post.wait == Wait::kHandled) ++*unhandled_;
  try {
    if (post.wait == Wait::kAccepted) {
      client_.send(message);
    } else {
      client_.send(message, {.wait = post.wait}, record_outcome);
    }
    record_.add(checker::Accepted{number});
  } catch (const Error& failure) {
    if (post.wait == Wait::kHandled) --*unhandled_;
    record_.add(checker::Refused{number});
    if (failure.code() != TUOWEI2_NOT_SENT) throw;
  }
  return number;
}

void Poster::flush() {
  client_.flush(support::kPatience);
  record_.add(checker::Flushed{thread_});
}

checker::Message message_in(std::string_view payload, std::string_view key) {
  const Preface preface = preface_of(payload);
  const bool whole =
      preface.payload_bytes == payload.size() && key == key_text(preface.key) &&
      payload.find_first_not_of(filler_for(preface.message), sizeof preface) == std::string::npos;
  return whole ? preface.message : 0;
}

Result follow_script(const Delivery& delivery, Record& record, checker::Group group,
                     checker::Process process) {
  const checker::Run run = record.unique_number();
  const checker::Message message = message_in(delivery.payload(), delivery.key());
  record.add(checker::Started{run, message, delivery.id(), group, process, process, delivery.retry_count()});
  bool superseded = false;
  const auto look_up = [&] {
    if (superseded || !delivery.superseded()) return;
    superseded = true;
    record.add(checker::Superseded{run});
  };

  const Script script = message == 0 ? Script{} : preface_of(delivery.payload()).script;
  while (script.waits_for_release && delivery.retry_count() == 0 && !record.released()) {
    look_up();
    std::this_thread::sleep_for(5ms);
  }
  std::this_thread::sleep_for(script.work);
  if (script.crashes) {
    record.add(checker::Killed{process});
    kill(getpid(), SIGKILL);
  }

  const checker::Result result = result_for(script, delivery, record);
  look_up();  // Before the end too, in case of a kill just after it.
  record.add(checker::Ended{run, result});
  look_up();
  if (result == checker::Result::kAck) return ack();
  return result == checker::Result::kRetry ? retry() : fatal();
}

}  // namespace tuowei2::scene
