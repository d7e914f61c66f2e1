#include "client/resolver/sources/upstream_source.hpp"

#include "client/resolver/sources/fetch.hpp"

namespace larder::resolver {
namespace {

// Returns true if the response may go to the clients, and so ends the fetch.
bool is_usable(const dns::Encoded& encoded, const Route& route) {
  if (!encoded.has_answer()) return false;
  if (encoded.cacheability == dns::Cacheability::failure) return encoded.answer().rcode == dns::Rcode::yxdomain;
  // Another upstream may recurse. If there is no other, a referral tells the client more than SERVFAIL would.
  return encoded.cacheability != dns::Cacheability::referral || route.targets.size() == 1;
}

}  // namespace

// Runs the fetch for one miss, and turns its outcome into the result of the miss.
struct UpstreamSource::Resolution final : Miss::SourceState, Fetch::Owner {
  Resolution(UpstreamSource& owner, Miss& asked, MissResults& to)
      : source(owner),
        miss(asked),
        results(to),
        fetch(owner.scheduler_, owner.sender_, owner.checker_, miss.route, miss.query, *this) {}
  ~Resolution() override { end_subnet_query(); }

  void cancel() noexcept override {
    fetch.cancel();
    end_subnet_query();
  }

  bool on_answer(Bytes response) override {
    const Time now = source.scheduler_.cache_time();
    if (miss.query.subnet && miss.query.subnet->length != 0) {
      const dns::Encoded& trial = source.trial_encoder_.encode(response, miss.ticket.asked, {}, now);
      if (!is_usable(trial, miss.route)) return false;
      if (const auto reason = dns::subnet_fallback_for(*miss.query.subnet, trial);
          reason != dns::SubnetFallback::none) {
        on_subnet_rejected(reason);
        return true;
      }
    }
    const dns::Stored stored = source.cache_.store(miss.ticket, response, now);
    if (!is_usable(stored.encoded, miss.route)) return false;
    end_subnet_query();
    results.answer(miss, stored, response, now, ReplySource::upstream);
    return true;
  }

  void on_failure(const dns::ExtendedError& error, Bytes error_response) override {
    // The upstream's own explanation, such as a bad signature, says more than ours.
    std::vector<std::uint8_t> errors;
    if (!error_response.empty()) {
      const dns::Stored stored = source.cache_.store(miss.ticket, error_response, source.scheduler_.cache_time());
      const Bytes given = stored.encoded.has_answer() ? stored.encoded.answer().errors : Bytes{};
      errors.assign(given.begin(), given.end());
    }
    if (errors.empty()) {
      errors.resize(error.size());
      error.write(errors.data());
    }
    end_subnet_query();
    results.fail(miss, errors);
  }

  void on_subnet_rejected(dns::SubnetFallback reason) override {
    end_subnet_query();
    results.retry_without_subnet(miss, reason);
  }

  void on_contact(const Upstream& upstream) noexcept override { miss.upstream = &upstream; }
  [[nodiscard]] bool was_repeated() const noexcept override { return miss.repeated; }

  void end_subnet_query() noexcept {
    if (std::exchange(has_subnet_query, false)) source.subnet_queries_.close(miss.query);
  }

  UpstreamSource& source;
  Miss& miss;
  MissResults& results;
  bool has_subnet_query = miss.subnet_length() != 0;
  Fetch fetch;
};

void UpstreamSource::resolve(Miss& miss, MissResults& results) {
  if (miss.subnet_length() != 0 && !subnet_queries_.try_open(miss.query, scheduler_.cache_time())) {
    return results.retry_without_subnet(miss, dns::SubnetFallback::none);
  }
  miss.add_state<Resolution>(*this, miss, results).fetch.start();
}

}  // namespace larder::resolver
