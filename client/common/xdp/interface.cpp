#include "client/common/xdp/interface.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <bit>
#include <filesystem>

#include "arena/support/base/error.hpp"
#include "client/common/xdp/shared.h"

namespace larder::xdp {
namespace {

using program::Address;

constexpr std::uint32_t kLeastFrames = 128;

// Returns the name of any device that is stacked on this one, such as a VLAN or a bridge, or else "".
std::string upper_device(const std::string& name) {
  constexpr std::string_view kPrefix = "upper_";
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/net/" + name, error)) {
    if (const std::string file = entry.path().filename(); file.starts_with(kPrefix)) return file.substr(kPrefix.size());
  }
  return {};
}

// The program leaves link-local clients to the kernel, and loopback is for this host alone.
bool is_for_other_hosts(const Address& address) noexcept {
  const Bytes ip = address.ip();
  return address.is_v6() ? ip[0] != 0 && ip[0] < 0xfe : ip[0] != IN_LOOPBACKNET;
}

}  // namespace

Interface Interface::inspect(const std::string& name) {
  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto ask = [&](unsigned long question, void* data = nullptr) {
    ifreq request{};
    name.copy(request.ifr_name, IF_NAMESIZE - 1);
    request.ifr_data = static_cast<char*>(data);
    return ::ioctl(socket.get(), question, &request) == 0 ? std::optional(request) : std::nullopt;
  };
  const std::optional<ifreq> hardware = ask(SIOCGIFHWADDR);
  const std::optional<ifreq> size = ask(SIOCGIFMTU);
  if (!hardware || !size || name.size() >= IF_NAMESIZE)
    throw Error(fmt::format("there is no interface '{}'; `ip link` lists them", name));
  if (hardware->ifr_hwaddr.sa_family != ARPHRD_ETHER)
    throw Error(fmt::format("{} is no Ethernet interface; name the one on which queries arrive", name));

  ethtool_value features{.cmd = ETHTOOL_GFLAGS};
  if (const std::string upper = upper_device(name);
      !upper.empty() && ask(SIOCETHTOOL, &features) && (features.data & ETH_FLAG_RXVLAN) != 0) {
    throw Error(
        fmt::format("{0} carries {1} and hides VLAN tags from XDP, so a reply could lose its tag; run "
                    "`ethtool -K {0} rxvlan off`",
                    name, upper));
  }

  Interface interface { .index = ::if_nametoindex(name.c_str()), .mtu = static_cast<unsigned>(size->ifr_mtu) };
  std::memcpy(interface.mac.data(), hardware->ifr_hwaddr.sa_data, interface.mac.size());
  ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
  ask(SIOCETHTOOL, &channels);
  // A socket sends on the queue with its own number, so a queue that only receives is left to the kernel.
  interface.queues = std::clamp<unsigned>(channels.combined_count + std::min(channels.rx_count, channels.tx_count), 1,
                                          LARDER_XDP_MAX_QUEUES);
  ethtool_ringparam rings{.cmd = ETHTOOL_GRINGPARAM};
  ask(SIOCETHTOOL, &rings);
  interface.receive_slots = rings.rx_pending;
  return interface;
}

std::vector<Address> host_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0)
    throw Error("cannot list this host's addresses: " + errno_text() + "; allow netlink sockets");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned(first, ::freeifaddrs);
  std::vector<Address> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr != nullptr ? each->ifa_addr->sa_family : AF_UNSPEC;
    if (family != AF_INET && family != AF_INET6) continue;
    Address own;
    std::memcpy(own.data(), each->ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    if (is_for_other_hosts(own)) addresses.push_back(own);
  }
  return addresses;
}

// A quarter of the limit is left over, since it is for all of the user's processes together.
std::uint32_t frames_for_each(unsigned queues) noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (const rlimit raised{limit.rlim_max, limit.rlim_max}; ::setrlimit(RLIMIT_MEMLOCK, &raised) == 0) limit = raised;
  const rlim_t fitting = limit.rlim_cur / 4 * 3 / kFrameBytes / queues;
  return std::bit_floor(static_cast<std::uint32_t>(std::clamp<rlim_t>(fitting, kLeastFrames, kMostFrames)));
}

}  // namespace larder::xdp
