#pragma once

#include "client/common/xdp/attachment.hpp"
#include "client/common/xdp/frame.hpp"
#include "client/resolver/listeners/udp_listener.hpp"

namespace larder::resolver {

// Serves one queue of an interface through AF_XDP. A reply that is ready at once goes out in its query's own frame. Any
// other, and one that is too large for the interface, goes through the ordinary socket for the address.
class XdpListener final : public Listener {
 public:
  // Requires that `sockets` has a listener for each address that the attachment serves.
  XdpListener(program::EventLoop& loop, const xdp::Attachment& attachment, const xdp::Attachment::Queue& queue,
              std::vector<UdpListener*> sockets, Responder& responder, WorkerStatus& status);

  // No client has this listener as its own, so nothing is ever delivered.
  void deliver(const Client&, Bytes) override {}
  void flush() override {}
  void tick() override;
  void retire() override;
  [[nodiscard]] bool busy() const noexcept override { return state_ == State::draining; }

 private:
  // During a reload or a takeover, the new worker waits until the old one has let go of the queue.
  enum class State { waiting, serving, draining, released };
  static constexpr std::size_t kBatch = Responder::kMaxBatch;

  [[nodiscard]] bool set_lock(short type) const noexcept;
  void on_timer();
  void serve();
  std::size_t serve_batch();
  [[nodiscard]] bool prepare(const xdp::Rings::Frame& frame, const xdp::Datagram& datagram, Request& request);

  const xdp::Attachment& attachment_;
  const xdp::Attachment::Queue& queue_;
  xdp::Rings rings_;
  std::vector<UdpListener*> sockets_;
  Responder& responder_;
  WorkerStatus& status_;
  program::Watch watch_;
  program::Timer timer_;
  State state_ = State::waiting;
  FastRandom random_;
  std::array<Request, kBatch> requests_;
};

}  // namespace larder::resolver
