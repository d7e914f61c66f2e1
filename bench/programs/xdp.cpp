#include "bench/programs/xdp.hpp"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/common/xdp/attachment.hpp"
#include "client/common/xdp/frame.hpp"

namespace larder::bench {
namespace {

struct XdpFlags {
  std::string interface;
  std::string address;
  std::vector<std::string> command;
};

// Does the least that gets an IPv4 datagram back: it swaps the addresses and the ports, and has no checksum.
void reflect(xdp::Rings::Frame& frame) noexcept {
  const auto swap_halves = [&](std::size_t at, std::size_t half) {
    std::swap_ranges(frame.data + at, frame.data + at + half, frame.data + at + half);
  };
  constexpr std::size_t kUdpAt = ETH_HLEN + sizeof(iphdr);
  swap_halves(0, ETH_ALEN);
  swap_halves(ETH_HLEN + offsetof(iphdr, saddr), sizeof(in_addr));
  swap_halves(kUdpAt, sizeof(in_port_t));
  store_unaligned(frame.data + kUdpAt + offsetof(udphdr, check), std::uint16_t{0});
  frame.reply_size = frame.size;
}

[[noreturn]] void serve_xdp_echo(const XdpFlags& flags) {
  xdp::Attachment attachment(flags.interface, {program::Address::parse(flags.address)}, [](auto&) { return Fd(); });
  attachment.refresh();
  const xdp::Attachment::Queue& queue = attachment.queues().front();
  xdp::Rings rings = queue.rings;
  rings.allow_more();
  program::log("ready, with {}", attachment.description());
  for (std::array<xdp::Rings::Frame, 32> room;;) {
    const std::span<xdp::Rings::Frame> frames = rings.take(room);
    std::ranges::for_each(frames, reflect);
    rings.finish(frames);
    queue.send();
    rings.allow_more();
    if (pollfd readable{queue.socket.get(), POLLIN, 0}; frames.empty()) ::poll(&readable, 1, -1);
  }
}

// dnsdist brings no XDP program, and finds the maps of one at fixed paths. They go in a mount namespace of its own.
void pin_maps_for_dnsdist(const xdp::Program& program) {
  if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      ::mount("bpf", "/sys/fs/bpf", "bpf", 0, nullptr) != 0 || ::mkdir("/sys/fs/bpf/dnsdist", 0700) != 0) {
    throw os_error("cannot mount a BPF file system");
  }
  const auto pin = [](const Fd& map, const std::string& name) {
    if (bpf_obj_pin(map.get(), ("/sys/fs/bpf/dnsdist/" + name).c_str()) != 0) throw os_error("cannot pin " + name);
  };
  pin(program.socket_map(), "xskmap");
  // It writes its addresses into these two, which our program does not read.
  pin(Fd(bpf_map_create(BPF_MAP_TYPE_HASH, nullptr, 8, 1, 16, nullptr)), "xsk-destinations-v4");
  pin(Fd(bpf_map_create(BPF_MAP_TYPE_HASH, nullptr, 20, 1, 16, nullptr)), "xsk-destinations-v6");
}

[[noreturn]] void run_dnsdist_on_xdp(XdpFlags& flags) {
  const xdp::Interface interface = xdp::Interface::inspect(flags.interface);
  const program::Address address = program::Address::parse(flags.address);
  xdp::Program program;
  const auto shared = std::make_unique<XdpShared>();
  copy_bytes(shared->filter.mac, interface.mac);
  shared->filter.destination_count = 1;
  shared->filter.destinations[0] = {{0, 0, htonl(0xffff), load_unaligned<std::uint32_t>(address.ip().data())},
                                    htons(address.port())};
  shared->queues[0].allowed = INT32_MAX;
  const std::uint32_t first = 0;
  const Fd link = program.attach(interface.index, false);
  if (!link || bpf_map_update_elem(program.take_shared_map().get(), &first, shared.get(), BPF_ANY) != 0)
    throw os_error("cannot attach the XDP program");
  pin_maps_for_dnsdist(program);

  ::fcntl(link.get(), F_SETFD, 0);  // dnsdist then keeps the program attached.
  std::vector<char*> words(flags.command.size() + 1);
  std::ranges::transform(flags.command, words.begin(), [](std::string& word) { return word.data(); });
  ::execvp(words.front(), words.data());
  throw os_error("cannot run " + flags.command.front());
}

}  // namespace

void add_xdp_commands(CLI::App& app) {
  static XdpFlags flags;  // The callbacks run after this function has returned.
  CLI::App& echo = *app.add_subcommand("xdp-echo", "Send each datagram back through AF_XDP");
  CLI::App& dnsdist = *app.add_subcommand("xdp-dnsdist", "Attach an XDP program, and run a dnsdist that uses it");
  for (CLI::App* command : {&echo, &dnsdist}) {
    command->add_option("interface", flags.interface, "An interface with one queue")->required();
    command->add_option("address", flags.address, "An IPv4 address and a port")->required();
  }
  dnsdist.add_option("--word", flags.command, "A word of dnsdist's command")->required()->allow_extra_args(false);
  echo.callback([&] { serve_xdp_echo(flags); });
  dnsdist.callback([&] { run_dnsdist_on_xdp(flags); });
}

}  // namespace larder::bench
