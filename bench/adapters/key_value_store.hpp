#pragma once

#include <charconv>
#include <vector>

#include "bench/adapters/cache_adapter.hpp"
#include "bench/adapters/messages.hpp"

namespace larder::bench {

// Makes a DNS cache of a store of bytes. A key is text, as memcached needs: ".www.example.com.1".
class KeyValueStore : public CacheAdapter {
 public:
  void answer(larder_lookup& lookup) final { answer_batch({&lookup, 1}); }

  void answer_batch(std::span<larder_lookup> lookups) final {
    lookups_ = lookups;
    now_ = current_time();
    for (std::size_t i = 0; i < lookups.size(); ++i) {
      parsed_[i].parse(lookups[i]);
      spell(parsed_[i].key, keys_[i]);
    }
    get({keys_.data(), lookups.size()});
  }

  void store(Bytes message) final {
    Response response(message);
    const std::uint8_t* end = pack_records(response, value_.data() + sizeof(Head));
    const auto flags = static_cast<std::uint16_t>(response.flags() & ~dns::flag::kRecursionDesired);
    store_unaligned(value_.data(), Head{current_time(), response.least_ttl(), flags, response.counts()});
    spell(response.key(), keys_[0]);
    put(keys_[0], {value_.data(), end}, response.least_ttl());
  }

 protected:
  // Calls found() for each of the keys that the store holds.
  virtual void get(std::span<const std::string> keys) = 0;
  virtual void put(const std::string& key, Bytes value, Seconds ttl) = 0;

  void found(std::size_t key, Bytes value) noexcept {
    const auto head = load_unaligned<Head>(value.data());
    if (now_ - head.stored_at >= head.ttl) return;
    ReplyWriter reply(lookups_[key], parsed_[key].query, now_ - head.stored_at);
    add_packed_records(value.subspan(sizeof head), reply);
    reply.finish(head.flags, head.counts);
  }

 private:
  struct Head {
    Time stored_at;
    Seconds ttl;
    std::uint16_t flags;
    SectionCounts counts;
  };

  static void spell(const KeyView& key, std::string& text) {
    text = as_text(key.name);
    for (std::size_t at = 0; at < text.size(); at += 1 + key.name[at]) text[at] = '.';
    std::array<char, 5> type;
    text.append(type.data(), std::to_chars(type.begin(), type.end(), static_cast<unsigned>(key.type)).ptr);
    if (!key.authenticated) text += '-';
  }

  std::span<larder_lookup> lookups_;
  Time now_ = 0;
  std::array<ParsedQuery, kBatchSize> parsed_;
  std::array<std::string, kBatchSize> keys_;
  std::vector<std::uint8_t> value_ = std::vector<std::uint8_t>(sizeof(Head) + kPackedRoom);
};

}  // namespace larder::bench
