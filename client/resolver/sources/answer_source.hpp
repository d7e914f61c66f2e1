#pragma once

#include <memory>

#include "client/common/fleet/purge_set.hpp"
#include "client/resolver/sources/routes.hpp"

namespace larder::resolver {

// Says where a reply came from, for the metrics and the query log.
enum class ReplySource : std::uint8_t { cache, fleet, upstream, stale, local, blocked, failure, rejected };
inline constexpr auto kReplySourceNames =
    std::to_array<std::string_view>({"cache", "fleet", "upstream", "stale", "local", "blocked", "failure", "rejected"});

// A question that the cache could not answer, as the sources see it. They know nothing of the clients that wait.
struct Miss {
  // A source derives from this to keep its own data for one miss.
  struct SourceState {
    virtual ~SourceState() = default;
    // Stops the source's work on the miss. The destructor must do so too.
    virtual void cancel() noexcept {}
    std::unique_ptr<SourceState> earlier;
  };

  // Constructs a source's state. It lives until the end of the event loop's turn in which the miss ends.
  template <typename State, typename... Arguments>
  State& add_state(Arguments&&... arguments) {
    auto state = std::make_unique<State>(std::forward<Arguments>(arguments)...);
    state->earlier = std::move(states);
    states = std::move(state);
    return static_cast<State&>(*states);
  }

  // Makes every source drop the miss without calling back. Any callback may call this. Destroying the miss does the
  // same, but not from within a callback for this very miss.
  void cancel() noexcept {
    self.reset();
    for (SourceState* state = states.get(); state != nullptr; state = state->earlier.get()) state->cancel();
  }
  // Returns a pointer that expires once the miss is cancelled or destroyed. The miss must not move afterwards.
  [[nodiscard]] std::weak_ptr<Miss> weak() {
    if (!self) self.reset(this, [](Miss*) {});
    return self;
  }

  // Returns 0 both for no subnet and for a /0, since neither answer serves any other subnet.
  [[nodiscard]] std::uint8_t subnet_length() const noexcept { return query.subnet ? query.subnet->length : 0; }

  const Route& route;
  dns::Query query;  // This is the query that goes upstream, not the client's.
  std::string key;   // This is a dns::MissKey. Misses with equal keys are merged.
  dns::Ticket ticket;
  Time held_until = 0;     // For a refresh, this is when the cached answer expires. Only a newer answer will do.
  bool repeated = false;   // The same question has arrived again since the miss began.
  bool is_stored = false;  // The miss has ended with an answer that is queued for the cache.
  const Upstream* upstream = nullptr;                // This is the last one that was asked, or that responded.
  std::optional<fleet::PurgeVersion> purge_version;  // The Valkey source notes this when the miss begins.
  std::unique_ptr<SourceState> states;
  std::shared_ptr<Miss> self;  // This owns nothing. It is the origin of weak().
};

// Receives what a source made of a miss. For each miss that a source is given, it makes exactly one call that ends the
// miss or hands it on, unless the miss is cancelled first.
class MissResults {
 public:
  virtual ~MissResults() = default;
  // Ends the miss with an answer. `stored` is the result of storing `response` in the cache at `now`.
  virtual void answer(Miss& miss, const dns::Stored& stored, Bytes response, Time now, ReplySource source) = 0;
  // Ends the miss with a failure. `errors` holds Extended DNS Errors, as EDNS options in wire form.
  virtual void fail(Miss& miss, Bytes errors) = 0;
  // Looks again in the cache and among the recent failures. Returns true if that has ended the miss.
  virtual bool end_if_known(Miss& miss) = 0;
  // Gives the miss to the next source. Requires that there is one.
  virtual void pass_on(Miss& miss) = 0;
  // Makes the miss wait for the same question without a client subnet. If `reason` is `none`, the upstream has said
  // nothing about the subnet, so the answer is not stored for it.
  virtual void retry_without_subnet(Miss& miss, dns::SubnetFallback reason) = 0;
};

// A place that may have the answer to a miss. A worker asks its sources in order, until one answers or fails.
class AnswerSource {
 public:
  virtual ~AnswerSource() = default;
  // Every source gets this call when a miss begins, before any of them is asked.
  virtual void prepare(Miss&) {}
  // Looks for the answer without blocking. It may call `results` before it returns.
  virtual void resolve(Miss& miss, MissResults& results) = 0;
  // Offers this source the answer that a later source found.
  virtual void share(const Miss&, const dns::Stored&) {}
};

}  // namespace larder::resolver
