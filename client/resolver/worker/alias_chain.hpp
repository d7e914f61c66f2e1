// A chain of aliases that crosses a boundary is resolved in legs. Each leg is asked, and cached, as if a client had
// asked for its first name, and the replies are joined for the client.
#pragma once

#include <string>
#include <vector>

#include "client/lib/dns/reply.hpp"
#include "client/lib/dns/set_writer.hpp"
#include "client/resolver/sources/answer_source.hpp"

namespace larder::resolver {

// What one client's query has gathered from the legs so far.
struct AliasChain {
  static constexpr unsigned kMaxLegs = 8;

  struct Record {
    dns::Section section;
    dns::Type type;
    Time expires_at;
    std::string owner;
    std::string data;
  };

  dns::Query query;  // This is the client's own.
  dns::Transport size_limit = dns::Transport::udp;
  std::vector<Record> records;
  unsigned legs = 0;
  std::uint8_t scope = 0;  // This is the longest of the legs' subnet scopes.
  ReplySource source = ReplySource::cache;
  bool is_allowed = false;  // An exception covers one of the names, so no list blocks the later ones.
};

// Takes the legs' replies apart and joins them. It reuses its buffers, so one serves all of a worker's chains.
class LegJoiner {
 public:
  // Adds a leg's aliases to the chain, up to the one that leads to `target`. Returns false if the reply is malformed.
  [[nodiscard]] bool add_leg(AliasChain& chain, const dns::Query& leg, Bytes reply, Bytes target, Time now);

  // Writes the client's reply from the chain and the reply to its last leg, which may lie in `out`. It has no AD bit,
  // since nobody has validated the chain as a whole. Returns its size, or 0 if it is malformed or too large.
  [[nodiscard]] std::size_t join(const AliasChain& chain, const dns::Query& leg, Bytes reply, Time now,
                                 dns::ReplyOptions options, MutableBytes out);

 private:
  [[nodiscard]] bool parse(const dns::Query& leg, Bytes reply);
  [[nodiscard]] std::uint8_t scope() const noexcept;
  [[nodiscard]] bool pack(const AliasChain& chain, Time now, dns::Answer& answer);

  dns::Message message_;
  dns::SetWriter writer_;
  std::vector<Bytes> chain_data_;
  std::vector<dns::RecordSet> chain_sets_;
  std::vector<dns::RecordSet*> sets_;
  std::unique_ptr<std::uint8_t[]> packed_ = std::make_unique_for_overwrite<std::uint8_t[]>(dns::SetWriter::kRoomBytes);
};

}  // namespace larder::resolver
