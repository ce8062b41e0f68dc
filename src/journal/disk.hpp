// All that the journal asks of the system: one folder of files.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/types.hpp"

namespace tuowei2::journal {

enum class Severity : std::uint8_t { kInfo, kWarning, kError };
using Log = std::function<void(Severity, std::string_view text)>;

class Disk {
 public:
  virtual ~Disk() = default;
  /// Readable in epoll while a completion awaits Journal::pump(). Never read it.
  virtual int descriptor() const = 0;
};

/// Takes the folder's lock, and waits for a dead process's late writes. Throws if a supervisor is using it.
std::unique_ptr<Disk> open_disk(const std::string& folder, const Log& log);

}  // namespace tuowei2::journal
