#include "client/common/xdp/program.hpp"

#include "arena/support/base/error.hpp"

#ifdef LARDER_XDP_OBJECT

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/if_link.h>

#include <cstring>
#include <memory>

asm(".pushsection .rodata\n.balign 8\nlarder_xdp_object:\n.incbin \"" LARDER_XDP_OBJECT
    "\"\nlarder_xdp_object_end:\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char larder_xdp_object[], larder_xdp_object_end[];

namespace larder::xdp {

void check_built_in() {}

Program::Program() {
  libbpf_set_print(nullptr);
  const std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(
      bpf_object__open_mem(larder_xdp_object, larder_xdp_object_end - larder_xdp_object, nullptr), bpf_object__close);
  if (!object || bpf_object__load(object.get()) != 0) {
    throw Error("cannot load the XDP program: " + errno_text() +
                "; it takes Linux 5.9, and root or CAP_BPF, CAP_NET_ADMIN and CAP_NET_RAW");
  }
  const auto keep = [](int fd) { return Fd(::fcntl(fd, F_DUPFD_CLOEXEC, 0)); };
  program_ = keep(bpf_program__fd(bpf_object__next_program(object.get(), nullptr)));
  shared_ = keep(bpf_object__find_map_fd_by_name(object.get(), "shared"));
  sockets_ = keep(bpf_object__find_map_fd_by_name(object.get(), "sockets"));
}

Fd Program::attach(unsigned interface_index, bool is_generic) const noexcept {
  bpf_link_create_opts options;
  std::memset(&options, 0, sizeof options);  // libbpf checks the padding too.
  options.sz = sizeof options;
  options.flags = is_generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE;
  return Fd(bpf_link_create(program_.get(), static_cast<int>(interface_index), BPF_XDP, &options));
}

void Program::set_socket(std::uint32_t queue, const Fd& socket) const {
  const int fd = socket.get();
  if (bpf_map_update_elem(sockets_.get(), &queue, &fd, BPF_ANY) != 0)
    throw os_error("cannot give the XDP program a socket");
}

std::uint32_t attached_program(unsigned interface_index) noexcept {
  std::uint32_t id = 0;
  return bpf_xdp_query_id(static_cast<int>(interface_index), 0, &id) == 0 ? id : 0;
}

}  // namespace larder::xdp

#else

namespace larder::xdp {

void check_built_in() {
  throw Error("this larder was built without XDP; install clang and libbpf, and build it again");
}

Program::Program() { check_built_in(); }
Fd Program::attach(unsigned, bool) const noexcept { return {}; }
void Program::set_socket(std::uint32_t, const Fd&) const {}
std::uint32_t attached_program(unsigned) noexcept { return 0; }

}  // namespace larder::xdp

#endif
