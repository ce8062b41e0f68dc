#include "config/values.hpp"

#include <gmock/gmock.h>

#include "config/address.hpp"
#include "config/group_keys.hpp"

namespace tuowei2::config {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kAnySize = std::uint64_t{1} << 50;

TEST(Values, a_duration_needs_its_unit) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1.5 S"), 1500ms);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("0"), 0s);
  for (const char* bad :
       {"", "3", "s", "-1s", "1e3s", "1.2.3s", "1,5s", "3x", "1m30", "366d", "99999999999999999999h"}) {
    EXPECT_THROW(parse_duration(bad), Error) << bad;
  }
}

TEST(Values, sizes_are_powers_of_1024) {
  for (const char* text : {"64MB", "64 mb", "64MiB", "64M", "65536KB", "67108864", "0.0625GB"}) {
    EXPECT_EQ(parse_size(text, 0, kAnySize), 64U << 20) << text;
  }
  for (const char* bad : {"", "MB", "-1MB", "64XB", "1,024KB", "64MB1", "99999999999TB"}) {
    EXPECT_THROW(parse_size(bad, 0, kAnySize), Error) << bad;
  }
}

TEST(Values, counts_are_decimal_and_whole) {
  EXPECT_EQ(parse_count("010", 0, 10), 10U);
  EXPECT_EQ(parse_count_or_unlimited("UNLIMITED", 0), kUnlimited);
  for (const char* bad : {"", "0", "11", "-1", "0x1", "1.0", "1,000", "18446744073709551617"}) {
    EXPECT_THROW(parse_count(bad, 1, 10), Error) << bad;
  }
}

TEST(Values, a_rate_is_above_zero) {
  EXPECT_EQ(parse_rate("0.5"), 0.5);
  EXPECT_EQ(parse_rate("unlimited"), kNoRateLimit);
  for (const char* bad : {"", "0", "-3", "nan", "inf", "1,5", "300/m"})
    EXPECT_THROW(parse_rate(bad), Error) << bad;
}

TEST(Values, rough_forms_are_short) {
  EXPECT_EQ(rough_duration(1234567ns), "1.2ms");
  EXPECT_EQ(rough_duration(125900ms), "2m5s");
  EXPECT_EQ(rough_duration(2h), "2h");
  EXPECT_EQ(rough_duration(-1s), "0s");
  EXPECT_EQ(rough_size(1536), "1.5KB");
  EXPECT_EQ(rough_size(0), "0B");
}

TEST(Values, every_group_key_reads_back_what_it_shows) {
  const GroupSettings unusual{{0.25, 7, 9},  1025,       Overflow::kDrop, 3,
                              kNoAckTimeout, kUnlimited, 1500us,          OnDead::kHold};
  for (const GroupSettings& settings : {built_in_group_settings(), unusual}) {
    GroupSettings read;
    for (const GroupKey& key : group_keys()) {
      if (const std::string text = key.format(settings); !text.empty()) key.parse(text, read);
    }
    EXPECT_EQ(read, settings);
  }
}

TEST(Addresses, have_one_spelling) {
  EXPECT_EQ(parse_registry_address("LocalHost:09876"), "127.0.0.1:9876");
  EXPECT_EQ(parse_registry_address("[0:0:0:0:0:0:0:1]:80"), "[::1]:80");
  EXPECT_EQ(parse_registry_address("/run//app/./socket"), "/run/app/socket");
  EXPECT_THAT(parse_registry_address("./socket"), testing::MatchesRegex("/(.*/)?socket"));
}

TEST(Addresses, only_http_may_face_the_network) {
  for (const char* outward : {"0.0.0.0:9876", "192.0.2.1:9876", "[::]:9876", "example.invalid:9876"}) {
    EXPECT_THROW(parse_registry_address(outward), Error) << outward;
    EXPECT_EQ(parse_http_address(outward), outward);
  }
}

TEST(Addresses, malformed_ones_are_refused) {
  for (const char* bad :
       {"9876", ":9876", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", "http://localhost:1", "/run/"}) {
    EXPECT_THROW(parse_registry_address(bad), Error) << bad;
  }
  EXPECT_THROW(parse_registry_address("/" + std::string(107, 'x')), Error);
}

}  // namespace
}  // namespace tuowei2::config
