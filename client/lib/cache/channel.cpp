#include "client/lib/cache/channel.hpp"

#include <poll.h>
#include <sys/mman.h>

#include <utility>

#include "arena/control.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/unix_socket.hpp"

namespace larder::cache {

using arena::Attention;

Channel::Channel(arena::CacheDir directory)
    : directory_(std::move(directory)), wake_packet_(encode(arena::Request{arena::Command::wake})) {
  void* page = mmap(nullptr, sizeof(bool), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  ring_is_ours_.reset(static_cast<bool*>(page));
  if (madvise(page, sizeof(bool), MADV_WIPEONFORK) != 0) throw os_error("larder needs Linux 4.14 or later: madvise");
}

void Channel::UnmapPage::operator()(bool* page) const noexcept { munmap(page, sizeof(bool)); }

bool Channel::send(arena::MessageKind kind, const arena::EntryFields& fields, arena::Epoch epoch,
                   bool renewable) noexcept {
  const auto units = [](std::uint32_t bytes) {
    return static_cast<std::uint16_t>(bytes / sizeof(arena::MessageHeader));
  };
  const std::uint32_t size = arena::message_size(arena::entry_size(fields));
  const std::uint32_t skipped = size > arena::Ring::bytes_to_end(head_) ? arena::Ring::bytes_to_end(head_) : 0;
  if (!has_ring()) return false;
  const bool fits = holds_at_most(arena::kRingDataBytes - skipped - size);
  if (fits) {
    if (skipped != 0) publish({arena::MessageKind::skip, 0, units(skipped), 0, 0});
    const std::uint64_t digest = arena::write_entry(fields, ring_->at(head_) + sizeof(arena::MessageHeader));
    const arena::Heat level = renewable ? arena::kRenewable : 0;
    publish({kind, level, units(size), epoch, arena::message_checksum(digest, kind, epoch, head_)});
    last_change_ = head_;
  }
  // There is no memory fence here, so a wake-up is lost on rare occasions. The message then waits for the server's
  // timer.
  const Attention attention = ring_->control().attention.load(std::memory_order_relaxed);
  if (attention == Attention::asleep || (attention == Attention::dozing && !holds_at_most(arena::kRingDataBytes / 4))) {
    wake();
  }
  return fits;
}

void Channel::wake() noexcept {
  if (!connected()) return;
  Attention seen = ring_->control().attention.load(std::memory_order_relaxed);
  if (seen < Attention::awake) ring_->control().attention.compare_exchange_strong(seen, Attention::awake);
  // If this fails, the server already has wake-ups waiting, or it has gone and maintain() will notice.
  [[maybe_unused]] const bool sent = send_packet(socket_.get(), text_bytes(wake_packet_));
}

void Channel::wait_for_progress(std::uint32_t seen_tail, std::chrono::microseconds timeout) noexcept {
  wake();
  ring_->wait_for_tail(seen_tail, timeout);
}

bool Channel::maintain() noexcept {
  try {
    if (!has_ring() || ring_->control().attention.load(std::memory_order_relaxed) == Attention::rejected) make_ring();
    if (socket_) check_connection();
    if (socket_) return false;
    connect();
    return true;
  } catch (const std::exception& error) {
    last_error_ = error.what();
    return false;
  }
}

void Channel::make_ring() {
  *ring_is_ours_ = false;
  socket_.reset();
  ring_fd_ = arena::Ring::create();
  ring_.emplace(ring_fd_.get());
  head_ = known_tail_ = last_change_ = 0;
  *ring_is_ours_ = true;
  write_description();
}

void Channel::describe(Seconds stale_window, std::string_view profile) {
  if (stale_window == stale_window_ && profile == profile_) return;
  profile_ = profile;
  const bool is_news = std::exchange(stale_window_, stale_window) != stale_window;
  if (!has_ring()) return;
  write_description();
  if (is_news) wake();
}

void Channel::set_renewal_terms(const arena::RenewalTerms& terms) noexcept {
  if (std::exchange(renewal_terms_, terms) != terms && has_ring()) write_description();
}

void Channel::write_description() noexcept {
  ring_->control().renewals.terms.store(renewal_terms_, std::memory_order_relaxed);
  ring_->write_profile(profile_);
  ring_->control().stale_window.store(stale_window_, std::memory_order_relaxed);
}

void Channel::connect() {
  directory_.check_safe();
  Fd socket = arena::connect_control(directory_);
  const arena::Request attach{arena::Command::attach, arena::Announcement::ours().number()};
  if (!socket) throw Error(arena::connect_failure(directory_, errno));
  if (!send_packet(socket.get(), text_bytes(encode(attach)), ring_fd_.get())) {
    // A server that hangs up at once says why first.
    const int code = errno;
    const std::optional<arena::Reply> refusal = arena::receive_reply(socket.get());
    if (!refusal) throw Error(arena::connect_failure(directory_, code));
    throw Error(refusal_ = refusal->body);
  }
  is_announced_ = false;
  socket_ = std::move(socket);
  // A server that has refused us once may well do so again, but would say so only later. So the refusal stands until
  // then.
  last_error_ = std::exchange(refusal_, {});
}

// The server writes to an attached client only to announce itself, and to say why it is hanging up.
void Channel::check_connection() {
  pollfd readable{socket_.get(), POLLIN, 0};
  while (poll(&readable, 1, 0) > 0) {
    Fd table;
    const std::optional<arena::Reply> reply = arena::receive_reply(socket_.get(), &table);
    if (!reply || !reply->ok) {
      if (reply) refusal_ = reply->body;
      socket_.reset();
      return;
    }
    is_announced_ = true;
    if (table) miss_table_.emplace(table.get(), sizeof(arena::MissTable), "the table of open misses");
  }
  last_error_.clear();
}

void Channel::read_announcement() noexcept {
  try {
    check_connection();
    if (!socket_) last_error_ = refusal_;
  } catch (const std::exception& error) {
    last_error_ = error.what();
  }
}

}  // namespace larder::cache
