#include "client/resolver/listeners/xdp_listener.hpp"

#include <fcntl.h>

namespace larder::resolver {
namespace {

// After this many batches, the event loop gets to run its timers and serve its other sockets.
constexpr unsigned kMaxXdpBatchesPerTurn = 16;
constexpr Milliseconds kRetryInterval(2);
// Frames that the program has already redirected reach the ring within this time.
constexpr Milliseconds kTimeToDrain(10);

}  // namespace

XdpListener::XdpListener(program::EventLoop& loop, const xdp::Attachment& attachment,
                         const xdp::Attachment::Queue& queue, std::vector<UdpListener*> sockets, Responder& responder,
                         WorkerStatus& status)
    : attachment_(attachment),
      queue_(queue),
      rings_(queue.rings),
      sockets_(std::move(sockets)),
      responder_(responder),
      status_(status),
      watch_(loop, queue.socket.get(), program::Watch::For::reading, [this] { serve(); }),
      timer_(loop, [this] { on_timer(); }) {
  watch_.stop();
  on_timer();
}

// The kernel releases this kind of lock when its process dies, although others have the same file open.
bool XdpListener::set_lock(short type) const noexcept {
  const flock whole_file{.l_type = type};
  return ::fcntl(queue_.memory.get(), F_SETLK, &whole_file) == 0;
}

void XdpListener::on_timer() {
  if (state_ == State::waiting) {
    if (!set_lock(F_WRLCK)) return timer_.start(kRetryInterval);
    state_ = State::serving;
    rings_.recover();
    watch_.start();
  }
  serve();
  if (state_ != State::draining) return;
  state_ = State::released;
  watch_.stop();
  std::ignore = set_lock(F_UNLCK);
}

// If the allowance was used up by redirects that failed, no frame would come to wake us.
void XdpListener::tick() {
  if (state_ == State::serving) serve();
}

void XdpListener::retire() {
  if (state_ == State::waiting) {
    state_ = State::released;
    timer_.stop();
  } else if (state_ == State::serving) {
    state_ = State::draining;
    rings_.allow_none();
    timer_.start(kTimeToDrain);
  }
}

void XdpListener::serve() {
  for (unsigned batch = 0; batch < kMaxXdpBatchesPerTurn; ++batch) {
    const std::size_t count = serve_batch();
    queue_.send();
    if (state_ == State::serving) rings_.allow_more();
    if (count == 0 || (state_ == State::serving && responder_.needs_flush())) break;
  }
  if (state_ == State::serving && (rings_.has_unsent() || rings_.awaits_completions())) timer_.start(kRetryInterval);
}

std::size_t XdpListener::serve_batch() {
  std::array<xdp::Rings::Frame, kBatch> room;
  const std::span<xdp::Rings::Frame> frames = rings_.take(room);
  std::array<std::pair<xdp::Rings::Frame*, xdp::Datagram>, kBatch> origins;
  std::size_t count = 0;
  for (xdp::Rings::Frame& frame : frames) {
    const std::optional<xdp::Datagram> datagram = xdp::Datagram::parse({frame.data, frame.size});
    if (datagram && prepare(frame, *datagram, requests_[count])) origins[count++] = {&frame, *datagram};
  }
  if (count != 0) responder_.respond({requests_.data(), count});

  const std::size_t most_bytes = ETH_HLEN + attachment_.mtu();
  for (std::size_t i = 0; i < count; ++i) {
    const Request& request = requests_[i];
    const auto& [frame, datagram] = origins[i];
    if (request.reply_bytes == 0) continue;
    if (datagram.header_bytes() + request.reply_bytes <= most_bytes) {
      frame->reply_size = datagram.turn_into_reply(request.reply_bytes, static_cast<std::uint16_t>(random_.next()));
    } else {
      request.client.listener->deliver(request.client, request.out.first(request.reply_bytes));
    }
  }
  rings_.finish(frames);
  status_.xdp_datagrams.add(count);
  return frames.size();
}

// The reply may overwrite the query, since the Responder has read all that it needs of a query before it writes.
bool XdpListener::prepare(const xdp::Rings::Frame& frame, const xdp::Datagram& datagram, Request& request) {
  const Address destination = Address::of(datagram.destination_ip(), datagram.destination_port());
  const auto socket =
      std::ranges::find_if(sockets_, [&](const UdpListener* each) { return each->serves(destination); });
  if (socket == sockets_.end()) return false;
  request.client.address.assign(datagram.source_ip(), datagram.source_port());
  request.message = datagram.payload();
  request.out = {datagram.payload().data(), std::min(frame.room - datagram.header_bytes(), UdpListener::kReplyRoom)};
  (*socket)->adopt(request, destination);
  return true;
}

}  // namespace larder::resolver
