#include "supervisor/http/server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <deque>
#include <thread>

#include "core/ports.hpp"
#include "os/socket.hpp"
#include "os/wait.hpp"
#include "supervisor/http/listener.hpp"
#include "supervisor/http/site.hpp"
#include "supervisor/http/snapshot_desk.hpp"

namespace tuowei2::supervisor::http {
namespace {

constexpr std::size_t kMaxExchanges = 64;
constexpr std::size_t kMaxHeadBytes = 8192;
constexpr std::size_t kMaxReceivedBytes = std::size_t{1} << 20;
constexpr std::chrono::seconds kExchangeTimeout{10};
constexpr std::string_view kHeadTooLarge =
    "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

}  // namespace

/// One connection: reads a request's head, writes the response, then waits for the peer to close. Closing
/// first, with some of its bytes unread, would reset the connection and could destroy the response.
class Exchange {
 public:
  explicit Exchange(os::Descriptor socket) : socket_{std::move(socket)} {}

  pollfd interest() const {
    return {socket_.get(), stage_ == Stage::kWriting ? short{POLLOUT} : short{POLLIN}};
  }
  Instant deadline() const { return deadline_; }
  bool is_over(Instant now) const { return stage_ == Stage::kOver || now >= deadline_; }
  bool has_request() const { return stage_ == Stage::kAsked; }

  void advance() { stage_ == Stage::kWriting ? write() : read(); }

  void answer_from(Site& site) {
    bytes_ = bytes_.size() > kMaxHeadBytes ? std::string{kHeadTooLarge} : site.respond(bytes_);
    stage_ = Stage::kWriting;
    write();
  }

 private:
  enum class Stage : std::uint8_t { kReading, kAsked, kWriting, kClosing, kOver };

  static bool would_block(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

  void read() {
    std::array<char, kMaxHeadBytes + 1> buffer{};
    const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (would_block(got)) return;
    received_ += std::max<ssize_t>(got, 0);
    if (got <= 0 || received_ > kMaxReceivedBytes) stage_ = Stage::kOver;
    if (stage_ != Stage::kReading) return;
    bytes_.append(buffer.data(), got);
    const std::size_t blank_line = std::min(bytes_.find("\n\r\n"), bytes_.find("\n\n"));
    if (blank_line != std::string::npos) bytes_.resize(std::min(bytes_.size(), blank_line + 3));
    if (blank_line != std::string::npos || bytes_.size() > kMaxHeadBytes) stage_ = Stage::kAsked;
  }

  void write() {
    const ssize_t put = ::send(socket_.get(), bytes_.data() + sent_, bytes_.size() - sent_, MSG_NOSIGNAL);
    if (would_block(put)) return;
    sent_ += std::max<ssize_t>(put, 0);
    if (put >= 0 && sent_ < bytes_.size()) return;
    ::shutdown(socket_.get(), SHUT_WR);
    std::string{}.swap(bytes_);
    stage_ = put < 0 ? Stage::kOver : Stage::kClosing;
  }

  os::Descriptor socket_;
  Instant deadline_ = os::steady_now() + kExchangeTimeout;
  Stage stage_ = Stage::kReading;
  std::string bytes_;  // The request, then the response.
  std::size_t received_ = 0;
  std::size_t sent_ = 0;
};

class Server::Loop {
 public:
  Loop(const std::string& address, core::Observer& log) : log_{log}, listener_{listen_on_port(address)} {}
  ~Loop() {
    os::signal_event(stop_.get());
    thread_.join();
  }

  SnapshotDesk& desk() { return desk_; }

 private:
  void run() {
    for (bool goes_on = true; goes_on;) {
      try {
        goes_on = serve_round();
      } catch (const std::exception& failure) {
        // Most likely there is no descriptor left, and the listener stays readable until there is.
        log_.warn(std::string{"HTTP pauses for a second: "} + failure.what());
        exchanges_.clear();
        os::wait_readable(stop_.get(), os::steady_now() + std::chrono::seconds{1});
      }
    }
  }

  bool serve_round() {
    std::vector<pollfd> watched;
    watched.reserve(exchanges_.size() + 2);
    for (const Exchange& exchange : exchanges_) watched.push_back(exchange.interest());
    const pollfd& listener = watched.emplace_back(pollfd{listener_.get(), POLLIN});
    const pollfd& stop = watched.emplace_back(pollfd{stop_.get(), POLLIN});
    if (::poll(watched.data(), watched.size(), timeout_ms()) < 0 && errno != EINTR) os::throw_errno("wait");
    if (stop.revents != 0) return false;

    for (std::size_t place = 0; place < exchanges_.size(); ++place) {
      if (watched[place].revents != 0) exchanges_[place].advance();
    }
    // All were read before the snapshot is taken, so one is new enough for them all.
    for (Exchange& exchange : exchanges_) {
      if (exchange.has_request()) exchange.answer_from(site_);
    }
    has_looked_ = false;
    snapshot_.reset();
    std::erase_if(exchanges_, [now = os::steady_now()](const Exchange& each) { return each.is_over(now); });
    if (listener.revents != 0) accept_some();
    return true;
  }

  int timeout_ms() const {
    if (exchanges_.empty()) return -1;
    const Duration left = std::max(exchanges_.front().deadline() - os::steady_now(), Duration::zero());
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
  }

  /// The oldest makes way, so that idle connections cannot lock a health check out.
  void accept_some() {
    for (std::size_t count = 0; count < kMaxExchanges / 4; ++count) {
      os::Descriptor socket = os::accept_from(listener_.get());
      if (!socket) return;
      if (exchanges_.size() == kMaxExchanges) exchanges_.pop_front();
      exchanges_.emplace_back(std::move(socket));
    }
  }

  const Snapshot* look() {
    if (!std::exchange(has_looked_, true)) snapshot_ = desk_.ask(stop_.get());
    return snapshot_ ? &*snapshot_ : nullptr;
  }

  core::Observer& log_;
  os::Descriptor listener_;
  os::Descriptor stop_ = os::make_event();
  SnapshotDesk desk_;
  Site site_{[this] { return look(); }};
  std::deque<Exchange> exchanges_;  // Oldest first.
  bool has_looked_ = false;         // In this round.
  std::optional<Snapshot> snapshot_;
  std::thread thread_{[this] { run(); }};
};

Server::Server(const std::string& address, core::Observer& log)
    : loop_{std::make_unique<Loop>(address, log)} {}
Server::~Server() = default;

int Server::descriptor() const { return loop_->desk().descriptor(); }
void Server::show(Snapshot snapshot) { loop_->desk().answer(std::move(snapshot)); }

}  // namespace tuowei2::supervisor::http
