#include <algorithm>
#include <vector>

#include "bench/programs/datagrams.hpp"
#include "bench/programs/figures.hpp"
#include "bench/programs/network.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::bench {
namespace {

constexpr double kLostAfterSeconds = 2;
constexpr double kSilenceSeconds = 6;

class LoadGenerator {
 public:
  explicit LoadGenerator(const LoadOptions& options)
      : options_(options), socket_(udp_socket(options.port, ::connect, options.host)), slots_(options.outstanding) {
    const timeval timeout{0, 100'000};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      slots_[i].id = static_cast<std::uint16_t>(i);
      idle_.push_back(i);
    }
  }

  void run() {
    for (send(); idle_.size() < slots_.size(); send()) {
      receive();
      give_up_on_the_lost();
    }
    Figures()
        .add("sent", sent_)
        .add("one_time", one_time_)
        .add("answered", latencies_.size())
        .add("wrong", wrong_)
        .add("lost", sent_ - latencies_.size() - wrong_)
        .add("seconds", last_reply_at_)
        .add("p50_us", latency_us(0.5))
        .add("p99_us", latency_us(0.99))
        .print();
  }

 private:
  // The low bits of a query's ID are its slot's number. The high bits count the slot's uses, to expose a late reply.
  static constexpr std::uint16_t kSlotMask = kMaxOutstanding - 1;
  struct Slot {
    std::uint16_t id = 0;
    bool waiting = false;
    EntryNumber entry = 0;
    double sent_at = 0;
  };

  void send() {
    const double now = clock_.seconds();
    if (now >= options_.seconds) return;
    while (!idle_.empty() && sent_ < options_.queries) {
      std::size_t count = 0;
      for (; count < DatagramBatch::kCapacity && !idle_.empty() && sent_ < options_.queries; ++count) {
        Slot& slot = slots_[idle_.back()];
        idle_.pop_back();
        slot = {static_cast<std::uint16_t>(slot.id + kMaxOutstanding), true,
                options_.trace.at(options_.first_step + sent_++), now};
        one_time_ += slot.entry >= kFirstOneTimeEntry ? 1 : 0;
        datagrams_.resize(count, write_query(options_.shape, slot.entry, datagrams_.buffer(count)));
        dns::write16(datagrams_.buffer(count), slot.id);
      }
      datagrams_.send(socket_, count);
    }
  }

  void receive() {
    const std::size_t count = datagrams_.receive(socket_);
    if (count > 0) last_reply_at_ = clock_.seconds();
    for (std::size_t i = 0; i < count; ++i) {
      const Bytes reply = datagrams_[i];
      if (reply.size() < dns::kHeaderBytes) continue;
      const std::uint16_t id = dns::read16(reply.data());
      if ((id & kSlotMask) >= slots_.size()) continue;
      Slot& slot = slots_[id & kSlotMask];
      if (!slot.waiting || slot.id != id) continue;
      if (options_.echo || is_right_reply(options_.shape, slot.entry, reply, options_.stale_ttl)) {
        latencies_.push_back(static_cast<float>(last_reply_at_ - slot.sent_at));
      } else {
        ++wrong_;
      }
      release(slot);
    }
  }

  void give_up_on_the_lost() {
    const double now = clock_.seconds();
    if (now < next_sweep_at_) return;
    next_sweep_at_ = now + 0.1;
    if (now - last_reply_at_ > kSilenceSeconds) throw Error(fmt::format("nothing answers on port {}", options_.port));
    for (Slot& slot : slots_) {
      if (slot.waiting && now - slot.sent_at > kLostAfterSeconds) release(slot);
    }
  }

  void release(Slot& slot) {
    slot.waiting = false;
    idle_.push_back(slot.id & kSlotMask);
  }

  double latency_us(double quantile) {
    if (latencies_.empty()) return 0;
    const auto rank = static_cast<std::ptrdiff_t>(quantile * static_cast<double>(latencies_.size()));
    std::nth_element(latencies_.begin(), latencies_.begin() + rank, latencies_.end());
    return latencies_[rank] * 1e6;
  }

  LoadOptions options_;
  Fd socket_;
  DatagramBatch datagrams_{DatagramBatch::Peers::connected};
  std::vector<Slot> slots_;
  std::vector<std::size_t> idle_;
  std::vector<float> latencies_;
  Stopwatch clock_;
  double last_reply_at_ = 0;
  double next_sweep_at_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t one_time_ = 0;
  std::uint64_t wrong_ = 0;
};

}  // namespace

void generate_load(const LoadOptions& options) { LoadGenerator(options).run(); }

}  // namespace larder::bench
