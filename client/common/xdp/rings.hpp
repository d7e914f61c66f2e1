// An AF_XDP socket passes frames through four rings. The kernel takes empty frames from `fill` and returns them in
// `receive`. It takes replies from `transmit` and returns their frames in `completion`. Each ring has room for every
// frame, so none is ever full.
//
// The rings outlive a worker, and one that is killed must not lose a frame or leave it in two rings. So a worker first
// writes the slots, then records the four new indexes in shared memory and commits them, and only then publishes them.
// Its successor publishes a committed record again, and drops a batch that was begun and not committed.
#pragma once

#include <linux/if_xdp.h>

#include <span>

#include "arena/support/base/bytes.hpp"
#include "client/common/xdp/shared.h"

namespace larder::xdp {

template <typename Slot>
struct Ring {
  std::uint32_t* producer;
  std::uint32_t* consumer;
  Slot* slots;
};

// A view of one queue's rings, frames and record. It makes no system call. One process at a time may change the rings.
class Rings {
 public:
  struct Parts {
    Ring<xdp_desc> receive;
    Ring<xdp_desc> transmit;
    Ring<__u64> completion;
    Ring<__u64> fill;
    MutableBytes memory;  // The number of frames in this is a power of two.
    XdpQueue* record;
  };

  struct Frame {
    std::uint8_t* data;
    std::size_t size;        // This many bytes were received.
    std::size_t room;        // A reply may take this many.
    std::size_t reply_size;  // The caller sets this, or leaves it at 0 to send nothing.
  };

  explicit Rings(const Parts& parts) noexcept;

  // Puts every frame into the fill ring. Requires new rings.
  void fill() const noexcept;
  // Completes what the last user began. Call it before the first take().
  void recover() const noexcept;

  // Returns the first part of `room`, with frames that have been received. finish() must get that next.
  [[nodiscard]] std::span<Frame> take(std::span<Frame> room) const noexcept;
  // Queues the replies, and gives all other frames that are done with back to the kernel.
  void finish(std::span<const Frame> frames) const noexcept;

  // Lets the program redirect as many frames as may wait, or no more.
  void allow_more() const noexcept;
  void allow_none() const noexcept;

  [[nodiscard]] bool has_unsent() const noexcept;
  // Returns whether so many frames are on their way out that they should be collected soon.
  [[nodiscard]] bool awaits_completions() const noexcept { return outgoing() > most_waiting() / 2; }
  [[nodiscard]] std::uint32_t frame_count() const noexcept { return mask_ + 1; }
  // When nothing is under way, and no driver holds frames for zero-copy, this equals frame_count().
  [[nodiscard]] std::uint32_t frames_in_rings() const noexcept;

 private:
  // A driver for zero-copy needs the other frames for its own ring.
  [[nodiscard]] std::uint32_t most_waiting() const noexcept { return frame_count() / 4; }
  [[nodiscard]] std::uint32_t outgoing() const noexcept;
  void publish() const noexcept;

  Parts parts_;
  std::uint32_t mask_;
};

}  // namespace larder::xdp
