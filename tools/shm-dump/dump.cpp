#include "shm-dump/dump.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "model/codec.hpp"
#include "model/names.hpp"
#include "os/descriptor.hpp"

namespace tuowei2::dump {
namespace {

constexpr std::string_view kFileHeading = "tuowei2 shm-dump 1\n";

}  // namespace

void save(const Dump& dump, const std::string& path) {
  ByteBuffer bytes{as_byte_view(kFileHeading).begin(), as_byte_view(kFileHeading).end()};
  codec::write(bytes, dump);
  const std::string action = "write " + in_quotes(path);
  const auto file =
      os::Descriptor::checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), action);
  for (ByteView rest = bytes; !rest.empty();) {
    const ssize_t put = ::write(file.get(), rest.data(), rest.size());
    if (put < 0) os::throw_errno(action);
    rest = rest.subspan(put);
  }
}

Dump load(const std::string& path) {
  const std::string action = "read " + in_quotes(path);
  const auto file = os::Descriptor::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (bytes.size() < kFileHeading.size() || bytes.starts_with(kFileHeading)) {
    const ssize_t got = ::read(file.get(), buffer.data(), buffer.size());
    if (got < 0) os::throw_errno(action);
    if (got == 0) break;
    bytes.append(buffer.data(), got);
  }
  if (!bytes.starts_with(kFileHeading)) {
    throw Error{TUOWEI2_INVALID,
                fmt::format("{} was not made by --save, or was made by another version", in_quotes(path))};
  }
  try {
    ByteView rest = as_byte_view(bytes).subspan(kFileHeading.size());
    return codec::read<Dump>(rest);
  } catch (const Error&) {
    throw Error{TUOWEI2_DAMAGED, fmt::format("{} is cut short or damaged: save it again", in_quotes(path))};
  }
}

}  // namespace tuowei2::dump
