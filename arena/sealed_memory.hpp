#pragma once

#include <memory>
#include <string>

#include "arena/support/base/bytes.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::arena {

// Maps a memfd that processes share and that none of them can shrink, so no access to it can raise SIGBUS.
class SealedMemory {
 public:
  enum class Pages : bool { on_first_use, at_once };

  // Returns the descriptor of a new memfd, whose memory is reserved. Throws on failure; `what` is for the message.
  [[nodiscard]] static Fd create(const char* name, std::size_t bytes, const std::string& what);
  // Throws unless `fd` is such a memfd of exactly this size.
  SealedMemory(int fd, std::size_t bytes, const std::string& what, Pages pages = Pages::on_first_use);

  [[nodiscard]] std::uint8_t* data() const noexcept { return memory_.get(); }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::uint8_t* memory) const noexcept;
  };

  std::unique_ptr<std::uint8_t, Unmap> memory_;
};

}  // namespace larder::arena
