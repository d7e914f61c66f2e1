// A query has waited if, between the query and its reply, the upstream sent a response about the same chain of aliases.
// One thread sees all three events, so their order decides, and no time limit that a busy machine could break. The
// upstream holds each response back, so that a reply from the cache comes before the refresh that its query started.
#include "bench/programs/waits.hpp"

#include <fcntl.h>
#include <poll.h>

#include <deque>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "bench/programs/datagrams.hpp"
#include "bench/programs/responder.hpp"
#include "bench/workload/trace.hpp"
#include "bench/workload/upstream_cache.hpp"

namespace larder::bench {
namespace {

constexpr std::chrono::milliseconds kTick{5};
constexpr double kUpstreamDelaySeconds = 0.02;
constexpr double kUnansweredAfterSeconds = 5;
constexpr std::size_t kMaxUnanswered = 200;  // A socket's default buffer holds this many queries.
// The trace starts beyond the steps that a warm-up uses.
constexpr std::uint64_t kFirstCountedStep = 100'000'000;

Fd without_blocking(Fd socket) {
  if (::fcntl(socket.get(), F_SETFL, O_NONBLOCK) != 0) throw os_error("cannot make a socket non-blocking");
  return socket;
}

// Returns the name that a response's aliases lead to. It is the same for a question about any name of the chain.
std::string chain_of(Bytes response) {
  const Records records(response);
  return records.is_valid() ? records.last_name() : std::string();
}

class WaitCounter {
 public:
  explicit WaitCounter(const WaitOptions& options)
      : options_(options),
        upstream_(without_blocking(udp_socket(options.upstream_port, ::bind))),
        responder_(options.shape) {}

  void run() {
    for (std::string line; respond_until_input(), std::getline(std::cin, line);) {
      std::uint16_t port = 0;
      std::uint64_t rounds = 0;
      if (std::istringstream(line) >> port >> rounds) {
        send_trace(port, rounds);
      } else {
        responder_.counts().print();
      }
    }
  }

 private:
  struct SentQuery {
    EntryNumber entry;
    double sent_at;
    std::string chain;
    bool has_waited = false;
  };
  struct HeldResponse {
    double due_at;
    sockaddr_in resolver;
    std::vector<std::uint8_t> bytes;
  };
  struct Counts {
    std::uint64_t at_once = 0;
    std::uint64_t waited = 0;
    std::uint64_t wrong = 0;
    std::uint64_t lost = 0;
    std::uint64_t one_time = 0;
    std::uint64_t one_time_at_once = 0;  // No cache can do this, so it shows a fault in the counting.
  };

  void respond_until_input() {
    std::array<pollfd, 2> ready = {{{STDIN_FILENO, POLLIN, 0}, {upstream_.get(), POLLIN, 0}}};
    while (::poll(ready.data(), ready.size(), -1) < 0 || ready[0].revents == 0) {
      upstream_batch_.send(upstream_, make_responses());
    }
  }

  // Receives a batch of the resolver's queries, turns each into its response, and returns their number.
  std::size_t make_responses() {
    const std::size_t count = upstream_batch_.receive(upstream_);
    for (std::size_t i = 0; i < count; ++i) {
      std::uint8_t* message = upstream_batch_.buffer(i);
      const std::size_t size = responder_.respond(message, upstream_batch_[i].size());
      if (options_.upstream_is_cache) cache_.count_down({message, size}, clock_.seconds());
      upstream_batch_.resize(i, size);
    }
    return count;
  }

  void send_trace(std::uint16_t port, std::uint64_t rounds) {
    const Fd client = without_blocking(udp_socket(port, ::connect));
    const std::uint64_t round_queries = options_.rate * options_.round_seconds;
    const Trace trace = realistic_trace(options_.names, rounds * round_queries);
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const Stopwatch round_clock;
      const std::uint64_t upstream_queries = responder_.total();
      for (std::uint64_t sent = 0; sent < round_queries; std::this_thread::sleep_for(kTick)) {
        read_replies(client);
        give_up_on_the_lost();
        release_responses();
        hold_responses();
        const auto due = static_cast<std::uint64_t>(round_clock.seconds() * static_cast<double>(options_.rate));
        while (const std::size_t count = send_batch(client, trace, std::min(due, round_queries) - sent)) sent += count;
      }
      const Counts counts = std::exchange(counts_, {});
      Figures()
          .add("at_once", counts.at_once)
          .add("waited", counts.waited)
          .add("wrong", counts.wrong)
          .add("lost", counts.lost)
          .add("one_time", counts.one_time)
          .add("one_time_at_once", counts.one_time_at_once)
          .add("upstream_queries", responder_.total() - upstream_queries)
          .add("seconds", round_clock.seconds())
          .print();
    }
  }

  void give_up_on_the_lost() {
    const double oldest = clock_.seconds() - kUnansweredAfterSeconds;
    counts_.lost += std::erase_if(queries_, [&](const auto& query) { return query.second.sent_at < oldest; });
  }

  // Sends up to `due` of the trace's next queries, and returns how many.
  std::size_t send_batch(const Fd& client, const Trace& trace, std::size_t due) {
    const double now = clock_.seconds();
    const std::size_t count = std::min({due, DatagramBatch::kCapacity, kMaxUnanswered - queries_.size()});
    for (std::size_t i = 0; i < count; ++i, ++step_) {
      const EntryNumber entry = trace.at(step_);
      const auto id = static_cast<std::uint16_t>(step_);
      std::array<std::uint8_t, kResponseRoom> response;
      queries_[id] = {entry, now, chain_of({response.data(), write_response(options_.shape, entry, response.data())})};
      client_batch_.resize(i, write_query(options_.shape, entry, client_batch_.buffer(i)));
      dns::write16(client_batch_.buffer(i), id);
    }
    client_batch_.send(client, count);
    return count;
  }

  void read_replies(const Fd& client) {
    while (const std::size_t count = client_batch_.receive(client)) {
      for (std::size_t i = 0; i < count; ++i) count_reply(client_batch_[i]);
    }
  }

  void count_reply(Bytes reply) {
    if (reply.size() < dns::kHeaderBytes) return;
    const auto found = queries_.extract(dns::read16(reply.data()));
    if (!found) return;
    const SentQuery& query = found.mapped();
    if (!is_right_reply(options_.shape, query.entry, reply, options_.stale_ttl)) {
      ++counts_.wrong;
      return;
    }
    ++(query.has_waited ? counts_.waited : counts_.at_once);
    if (query.entry < kFirstOneTimeEntry) return;
    ++counts_.one_time;
    if (!query.has_waited) ++counts_.one_time_at_once;
  }

  void hold_responses() {
    while (const std::size_t count = make_responses()) {
      for (std::size_t i = 0; i < count; ++i) {
        const Bytes bytes = upstream_batch_[i];
        held_.push_back(
            {clock_.seconds() + kUpstreamDelaySeconds, upstream_batch_.peer(i), {bytes.begin(), bytes.end()}});
      }
    }
  }

  void release_responses() {
    for (const double now = clock_.seconds(); !held_.empty() && held_.front().due_at <= now; held_.pop_front()) {
      const HeldResponse& response = held_.front();
      const std::string chain = chain_of(response.bytes);
      for (auto& [id, query] : queries_) query.has_waited = query.has_waited || query.chain == chain;
      ::sendto(upstream_.get(), response.bytes.data(), response.bytes.size(), 0,
               reinterpret_cast<const sockaddr*>(&response.resolver), sizeof response.resolver);
    }
  }

  WaitOptions options_;
  Stopwatch clock_;

  Fd upstream_;
  DatagramBatch upstream_batch_{DatagramBatch::Peers::many};
  Responder responder_;
  UpstreamCache cache_;
  std::deque<HeldResponse> held_;

  DatagramBatch client_batch_{DatagramBatch::Peers::connected};
  std::uint64_t step_ = kFirstCountedStep;
  std::map<std::uint16_t, SentQuery> queries_;  // These have no reply yet. The key is the ID.
  Counts counts_;
};

}  // namespace

void count_waits(const WaitOptions& options) { WaitCounter(options).run(); }

}  // namespace larder::bench
