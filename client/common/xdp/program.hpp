// Loads and attaches the XDP program. No other file uses libbpf, so this one alone differs in a build without XDP.
#pragma once

#include <cstdint>

#include "arena/support/base/fd.hpp"

namespace larder::xdp {

// A driver runs the program itself in the first two modes, and with the first it also shares its buffers.
enum class Mode : std::uint32_t { zero_copy, copy, generic };

// Throws an error with the remedy if larder was built without XDP.
void check_built_in();

class Program {
 public:
  // Loads it into the kernel, or throws an error with the remedy.
  Program();

  // Returns a link, which keeps the program attached until its last descriptor closes. On a failure, the result is
  // empty and errno is set.
  [[nodiscard]] Fd attach(unsigned interface_index, bool is_generic) const noexcept;
  void set_socket(std::uint32_t queue, const Fd& socket) const;

  // The first map holds one XdpShared, and the second each queue's socket.
  [[nodiscard]] Fd take_shared_map() noexcept { return std::move(shared_); }
  [[nodiscard]] const Fd& socket_map() const noexcept { return sockets_; }

 private:
  Fd program_;
  Fd shared_;
  Fd sockets_;
};

// Returns the ID of any XDP program that is attached to the interface, or 0.
[[nodiscard]] std::uint32_t attached_program(unsigned interface_index) noexcept;

}  // namespace larder::xdp
