#pragma once

#include "shm-dump/dump.hpp"

namespace tuowei2::dump {

struct Style {
  enum class Payloads : std::uint8_t { kText, kHex, kNone };

  bool json = false;
  bool records = false;
  Payloads payloads = Payloads::kNone;
};

void print_dump(const Dump& dump, const Style& style);

}  // namespace tuowei2::dump
