// A private supervisor, worker processes around it, and the history of all that happens to them.
#pragma once

#include <list>

#include "checker/checker.hpp"
#include "process/scene/roles.hpp"

namespace tuowei2::scene {

struct Worker {
  checker::Process process;  // Also its instance's number.
  bool consumes;
  support::Child child;
  bool over = false;  // Killed or closed.

  void wait_until_it_says(const std::string& word);
};

struct Launch {
  support::Command wrapper;  // Runs the worker's command.
  std::vector<std::string> environment;
  bool waits_until_ready = true;
};

class Scene {
 public:
  explicit Scene(support::SupervisorOptions options = {});
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;
  ~Scene();

  support::Supervisor& supervisor() { return supervisor_; }
  Record& record() { return record_; }
  /// This process's own.
  Client& client();
  /// The next use makes a new one.
  void drop_client();
  /// With patient timeouts, unless `keys` say otherwise.
  Config config(const support::Keys& keys = {}) const;

  void create_group(checker::Group group, const GroupSettings& settings = {});
  GroupSnapshot group(checker::Group group) const { return supervisor_.group(group_name(group)); }
  /// Sends from this process.
  checker::Message post(const Post& post) { return poster().post(post); }
  void flush() { poster().flush(); }

  Worker& start(const SenderRole& role, const Launch& launch = {});
  Worker& start(const ConsumerRole& role, const Launch& launch = {});

  /// Throws if it had already ended.
  void kill(Worker& worker);
  /// Waits for one whose script crashes it.
  void await_crash(Worker& worker);
  void stop(Worker& worker);
  void resume(Worker& worker);
  /// Each throws unless it exits cleanly.
  void close(Worker& worker);
  void await(Worker& sender);
  /// Frees one that is over, in a run that starts very many.
  void forget(const Worker& worker);

  void kill_supervisor();
  void restart_supervisor();

  /// Throws, saying what each group is waiting for.
  void wait_until(const std::string& what, const std::function<bool()>& holds);
  void wait_for_backlog(const std::string& group, std::uint64_t backlog);
  std::vector<checker::Started> starts_of(checker::Message message) const;

  /// Closes the senders, releases the handlers, waits until every group has drained, closes the consumers,
  /// and judges all of it.
  checker::Verdict finish(const checker::Rules& rules = {});

 private:
  Poster& poster();
  Worker& start(const Part& part, const Launch& launch);
  void record_dead_letters();
  std::string describe_groups() const;

  support::Supervisor supervisor_;
  Record record_;
  std::vector<checker::Group> groups_;
  std::list<Worker> workers_;
  std::optional<Client> client_;
  std::optional<Poster> poster_;
};

}  // namespace tuowei2::scene
