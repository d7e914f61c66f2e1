#pragma once

#include <list>

#include "client/common/fleet/remote_cache.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// Answers a miss with what another host has put in Valkey, or passes it on. It also shares the upstreams' answers.
class ValkeySource final : public AnswerSource {
 public:
  ValkeySource(fleet::RemoteCache& remote, dns::AnswerCache& cache) noexcept : remote_(remote), cache_(cache) {}

  void prepare(Miss& miss) override { miss.purge_version = remote_.purge_version(miss.query); }
  void resolve(Miss& miss, MissResults& results) override {
    Lookup& lookup = lookups_.emplace_front(*this, miss, results);
    lookup.position = lookups_.begin();
    if (!remote_.look_up(lookup.query, miss.held_until, lookup)) lookup.on_miss();
  }
  void share(const Miss& miss, const dns::Stored& stored) override {
    if (miss.purge_version) remote_.store(stored, *miss.purge_version);
  }

 private:
  // A command to Valkey cannot be taken back, so a lookup may outlive its miss. It destroys itself when it ends.
  struct Lookup final : fleet::RemoteCache::LookupHandler {
    Lookup(ValkeySource& owner, Miss& asked, MissResults& to)
        : source(owner), miss(asked.weak()), query(asked.query), results(to) {}

    bool on_response(Bytes response, Time now) override {
      if (Miss* const open = miss.lock().get()) {
        dns::Ticket ticket = open->ticket;
        ticket.second_hand = true;
        const dns::Stored stored = source.cache_.store(ticket, response, now);
        if (stored.encoded.cacheability != dns::Cacheability::cacheable) return false;
        results.answer(*open, stored, response, now, ReplySource::fleet);
      }
      source.lookups_.erase(position);
      return true;
    }
    void on_miss() override {
      if (Miss* const open = miss.lock().get()) results.pass_on(*open);
      source.lookups_.erase(position);
    }

    ValkeySource& source;
    std::weak_ptr<Miss> miss;
    dns::Query query;
    MissResults& results;
    std::list<Lookup>::iterator position;
  };

  fleet::RemoteCache& remote_;
  dns::AnswerCache& cache_;
  std::list<Lookup> lookups_;
};

}  // namespace larder::resolver
