// Arbitrary control messages: each is decoded, and a request is then carried out by the Kernel.
#include "fuzz/kernel_rig.hpp"

namespace tuowei2::fuzz {
namespace {

/// Good requests with every field present, for the fuzzer to disturb.
control::Request draw_request(Input& input) {
  const std::string group = input.below(4) == 3 ? "h" : "g";
  const StartPoint from{static_cast<StartPoint::Kind>(input.below(4)), input.near(1),
                        WallTime{Duration{input.near(0)}}};
  const Limits limits{std::bit_cast<double>(input.near(std::bit_cast<std::uint64_t>(1000.0))), input.near(5),
                      input.near(2)};
  const GroupSettings settings{limits,
                               input.near(1000),
                               static_cast<Overflow>(input.below(2)),
                               input.near(2),
                               Duration{input.near(1'000'000)},
                               input.near(1),
                               Duration{input.near(1000)},
                               static_cast<OnDead>(input.below(2))};
  const std::vector<std::string> patterns{input.below(2) == 0 ? "e.>" : "e.one"};
  const std::vector<MessageId> ids(input.below(2), input.below(8));
  const bool flag = input.below(2) == 0;
  const control::Request requests[] = {
      control::Attach{
          1, Registration{group, std::string{"i"}.append(input.take(1)), patterns, group == "h" && flag, flag,
                          true, from, static_cast<std::uint32_t>(input.near(1)),
                          Duration{input.near(1'000'000'000)}, limits, settings}},
      control::GetSnapshot{group},
      control::ListDeadLetters{group, input.near(0)},
      control::CreateGroup{group, patterns, from},
      control::DeleteGroup{group, flag},
      control::SeekGroup{group, from, flag},
      control::PauseGroup{group, flag},
      control::SetGroup{group, std::nullopt, flag, settings},
      control::SetGroup{group, "one", flag, settings},
      control::SetGroup{.group = group, .add_patterns = patterns},
      control::SetGroup{.group = group, .remove_patterns = patterns},
      control::RedriveDeadLetters{group, ids, flag},
      control::PurgeDeadLetters{group, ids, flag}};
  return requests[input.below(std::size(requests))];
}

ByteBuffer disturbed_body(Input& input, const ByteBuffer& enveloped) {
  ByteBuffer body{enveloped.begin() + sizeof(control::Envelope), enveloped.end()};
  input.disturb(body);
  return body;
}

void carry_out(KernelRig& rig, ByteView body) {
  control::Request request;
  if (!accepts([&] { request = control::decode_request(body); })) return;
  const ByteBuffer again = control::encode(request);
  invariant(
      control::encode(control::decode_request(ByteView{again}.subspan(sizeof(control::Envelope)))) == again,
      "a request survives its encoding");
  if (const auto* attach = std::get_if<control::Attach>(&request)) return rig.add_client(*attach);
  rig.ask(request);
}

void read_reply(Input& input) {
  const Snapshot snapshot{.warnings = {std::string{input.text()}},
                          .groups = {{.name = std::string{input.text()},
                                      .settings = built_in_group_settings(),
                                      .instances = {{}},
                                      .blocked_keys = {{}}}}};
  accepts([&] { control::check_envelope(input.plain<control::Envelope>(), "client"); });
  accepts([&] { control::decode_reply(as_byte_view(input.text())); });
  accepts([&] { control::decode_reply(disturbed_body(input, control::encode(control::Reply{snapshot}))); });
}

}  // namespace
}  // namespace tuowei2::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tuowei2;
  fuzz::Input input{data, size};
  fuzz::KernelRig rig;
  while (!input.empty()) {
    const std::size_t action = input.below(16);
    if (action < 6) {
      rig.pick(input).speak(input);
    } else if (action < 9) {
      rig.settle(std::chrono::milliseconds{std::uint64_t{1} << input.below(14)});
    } else if (action < 14) {
      const ByteBuffer encoded = control::encode(fuzz::draw_request(input));
      fuzz::carry_out(rig, fuzz::disturbed_body(input, encoded));
    } else if (action == 14) {
      fuzz::carry_out(rig, as_byte_view(input.text()));
    } else {
      fuzz::read_reply(input);
    }
  }
  rig.restart();
  return 0;
}
