#pragma once

#include "client/common/fleet/remote_cache.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// Answers a miss with what another host has put in Valkey, or passes it on. It also shares the upstreams' answers.
class ValkeySource final : public AnswerSource {
 public:
  ValkeySource(fleet::RemoteCache& remote, dns::AnswerCache& cache) noexcept : remote_(remote), cache_(cache) {}

  void prepare(Miss& miss) override { miss.purge_version = remote_.purge_version(miss.query); }
  void resolve(Miss& miss, MissResults& results) override {
    if (!remote_.look_up(miss.query, miss.held_until, miss.add_state<Lookup>(cache_, miss, results)))
      results.pass_on(miss);
  }
  void share(const Miss& miss, const dns::Stored& stored) override {
    if (miss.purge_version) remote_.store(stored, *miss.purge_version);
  }

 private:
  struct Lookup final : Miss::SourceState, fleet::RemoteCache::LookupHandler {
    Lookup(dns::AnswerCache& local, Miss& asked, MissResults& to) : cache(local), miss(asked), results(to) {}

    bool on_response(Bytes response, Time now) override {
      dns::Ticket ticket = miss.ticket;
      ticket.second_hand = true;
      const dns::Stored stored = cache.store(ticket, response, now);
      if (stored.encoded.cacheability != dns::Cacheability::cacheable) return false;
      results.answer(miss, stored, response, now, ReplySource::fleet);
      return true;
    }
    void on_miss() override { results.pass_on(miss); }

    dns::AnswerCache& cache;
    Miss& miss;
    MissResults& results;
  };

  fleet::RemoteCache& remote_;
  dns::AnswerCache& cache_;
};

}  // namespace larder::resolver
