#include "client/cli/inspect/xdp_checks.hpp"

#include <fmt/core.h>

#include "arena/support/base/error.hpp"
#include "client/common/xdp/interface.hpp"
#include "client/common/xdp/program.hpp"

namespace larder::cli {
namespace {

// Most drivers run a program only if a frame fits in one page, with the room that XDP needs around it.
constexpr unsigned kLargestNativeMtu = 3498;

// An error's text is a cause, and then a remedy.
Diagnosis problem_from(const Error& error) {
  const std::string_view text = error.what();
  const std::size_t split = std::min(text.find("; "), text.size());
  return {Diagnosis::Severity::problem, std::string(text.substr(0, split)),
          std::string(text.substr(std::min(split + 2, text.size())))};
}

Diagnosis check_xdp_privileges() {
  try {
    const xdp::Program program;
    if (Fd(::socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0)))
      return {Diagnosis::Severity::ok, "this user may load the program and open AF_XDP sockets"};
    return {Diagnosis::Severity::problem, "cannot open an AF_XDP socket: " + errno_text(),
            "grant CAP_NET_RAW, on a kernel with CONFIG_XDP_SOCKETS"};
  } catch (const Error& error) {
    return problem_from(error);
  }
}

Diagnosis check_xdp_interface(const std::string& name, const xdp::Interface& interface) {
  if (const std::uint32_t id = xdp::attached_program(interface.index); id != 0) {
    return {
        Diagnosis::Severity::warning, fmt::format("{} has the XDP program {}, and can have only one", name, id),
        fmt::format("unless that is a running larder-resolver's, stop its owner, or run ip link set {} xdp off", name)};
  }
  if (interface.mtu > kLargestNativeMtu) {
    return {Diagnosis::Severity::warning,
            fmt::format("with an MTU of {}, {} will probably need generic mode, which is slower", interface.mtu, name),
            fmt::format("ip link set {} mtu 1500, if its network allows that", name)};
  }
  return {Diagnosis::Severity::ok,
          fmt::format("{} is free, with {} queue{}", name, interface.queues, interface.queues == 1 ? "" : "s")};
}

Diagnosis check_xdp_memory(const xdp::Interface& interface) {
  const std::uint32_t frames = xdp::frames_for_each(interface.queues);
  const std::string finding = fmt::format("the limit on locked memory gives each queue {} frames", frames);
  if (frames >= xdp::kMostFrames / 2) return {Diagnosis::Severity::ok, finding};
  const std::size_t mebibytes = (interface.queues * xdp::kMostFrames * xdp::kFrameBytes / kMiB * 4 + 2) / 3;
  return {Diagnosis::Severity::warning, finding + ", so bursts go to the sockets",
          fmt::format("set LimitMEMLOCK={}M for the resolver, or the same with ulimit -l", mebibytes)};
}

}  // namespace

std::vector<std::pair<std::string_view, Diagnosis>> check_xdp(const std::string& interface_name) {
  std::vector<std::pair<std::string_view, Diagnosis>> results{{"xdp", check_xdp_privileges()}};
  try {
    const xdp::Interface interface = xdp::Interface::inspect(interface_name);
    results.emplace_back("interface", check_xdp_interface(interface_name, interface));
    results.emplace_back("memlock", check_xdp_memory(interface));
  } catch (const Error& error) {
    results.emplace_back("interface", problem_from(error));
  }
  return results;
}

}  // namespace larder::cli
