#pragma once

#include <functional>
#include <memory>

#include "client/common/xdp/interface.hpp"
#include "client/common/xdp/program.hpp"
#include "client/common/xdp/rings.hpp"

namespace larder::xdp {

inline constexpr std::array<std::string_view, 3> kModeNames{"zero-copy", "copy", "generic"};

// The program on one interface, and an AF_XDP socket for each of the interface's queues. Setting it up takes
// privileges, but using it, or inheriting it, takes none.
class Attachment {
 public:
  struct Queue {
    Fd socket;
    Fd memory;  // Whoever has a POSIX lock on this file may change the rings.
    Rings rings;

    // Has the kernel send what is queued. Some may be left if the device is busy.
    void send() const noexcept;
  };
  // Returns the descriptor that an earlier process gave this name, or an empty one.
  using Inherit = std::function<Fd(const std::string&)>;

  // Goes on with an earlier process's attachment, or else makes one in the best mode that works. Throws an error with
  // the remedy if none does. No frame is redirected until refresh() has succeeded, and a queue's rings allow it.
  Attachment(std::string interface, std::vector<program::Address> listen, const Inherit& inherit);

  // Follows the interface's and the host's addresses, and the MTU. If it throws, all frames go to the kernel until a
  // later call succeeds.
  void refresh();

  [[nodiscard]] Mode mode() const noexcept { return static_cast<Mode>(shared_->mode); }
  // Says which mode is in use, and why no better one is.
  [[nodiscard]] std::string description() const;
  [[nodiscard]] const std::vector<Queue>& queues() const noexcept { return queues_; }
  [[nodiscard]] std::size_t mtu() const noexcept;
  // Returns each descriptor that a later process must inherit, with its name.
  [[nodiscard]] std::vector<std::pair<std::string, int>> descriptors() const;

 private:
  [[nodiscard]] std::string name_of(std::string_view part, std::size_t queue = 0) const;
  [[nodiscard]] bool adopt(const Inherit& inherit);
  void attach(const Interface& interface);
  void add_queue(const Program& program, std::uint32_t frames);
  [[nodiscard]] std::uint8_t* map(const Fd& file, std::size_t bytes, std::uint64_t offset = 0);
  [[nodiscard]] Rings map_rings(const Fd& socket, MutableBytes memory);

  std::string interface_;
  unsigned index_;
  std::vector<program::Address> listen_;
  std::string reason_;
  std::vector<std::shared_ptr<void>> mappings_;
  Fd shared_map_;
  XdpShared* shared_ = nullptr;
  std::vector<Queue> queues_;
  Fd link_;  // No worker may keep this open, or the program could outlive the resolver.
};

}  // namespace larder::xdp
