#pragma once

#include "sim/instance.hpp"
#include "sim/supervisor.hpp"

namespace tuowei2::sim {

/// Gives commands, one at a time. In the end it only lifts what holds a group back, and watches it drain.
class Operator final : public Actor {
 public:
  Operator(World& world, Supervisor& supervisor, const std::vector<Instance*>& instances);

  Instant due() const override;
  void step() override;

  void begin_drain() { next_command_ = world_.now; }
  /// Empty once it has seen every group at rest, and has recorded the dead letters.
  const std::string& undrained() const { return undrained_; }

 private:
  static constexpr Duration kFirstWatchGap = std::chrono::milliseconds{4};

  void give_command();
  void pause(checker::Group group, bool paused);
  void set_group_limits(checker::Group group);
  void set_instance_limits();
  void clear_dead_letters(checker::Group group);
  void disturb_scratch_group();
  void watch_drain();
  std::string why_undrained(const GroupSnapshot& group);

  /// False unless it was carried out. `then` runs once it is known to last.
  bool command(std::string_view exercise, const control::Request& request, std::function<void()> then = {});
  /// Records them too.
  std::vector<checker::DeadLetter> list_dead_letters(checker::Group group);

  World& world_;
  Supervisor& supervisor_;
  const std::vector<Instance*>& instances_;
  Instant next_command_;
  Duration watch_gap_ = kFirstWatchGap;
  std::optional<std::function<void()>> when_done_;
  std::string undrained_ = "the supervisor has not answered";
};

}  // namespace tuowei2::sim
