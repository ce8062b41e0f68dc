// Arbitrary frames and cursors in senders' and instances' channels, live and on resume, against the Kernel.
#include "fuzz/kernel_rig.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tuowei2;
  fuzz::Input input{data, size};
  fuzz::KernelRig rig;
  for (int restarts = 0; !input.empty();) {
    const std::size_t action = input.below(32);
    fuzz::WildClient& client = rig.pick(input);
    if (action < 16) {
      client.speak(input);
    } else if (action < 23) {
      rig.settle(std::chrono::milliseconds{std::uint64_t{1} << input.below(14)});
    } else if (action < 28) {
      rig.resume(client, input.near(client.channel.position()));
    } else if (action == 28) {
      client.channel.write(input, input.near(layout::kSend), input.text());
    } else if (action == 29) {
      client.channel.scribble(input);
    } else if (action == 30) {
      rig.hang_up(client);
    } else if (++restarts < 4) {
      rig.restart();
    }
  }
  rig.restart();
  return 0;
}
