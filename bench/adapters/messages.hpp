// The baselines read and write DNS messages with this code. They parse queries with larder's own parser. Beyond
// that they do only what the workloads need, which is less than larder does: they check a response's bounds but not
// its sense, expand no names within record data, and neither rotate addresses nor filter by DO.
#pragma once

#include <array>

#include "arena/clock.hpp"
#include "arena/support/base/error.hpp"
#include "client/lib/dns/name.hpp"
#include "client/lib/dns/query.hpp"
#include "larder/larder.h"

namespace larder::bench {

// A KeyView is a cache key that does not own its bytes.
struct KeyView {
  Bytes name;  // The name is in lower case.
  dns::Type type{};
  bool authenticated = false;
  Bytes tag;
};

class LowerName {
 public:
  Bytes assign(Bytes name) noexcept {
    for (std::size_t i = 0; i < name.size(); i += 8) {
      const auto word = load_unaligned<std::uint64_t>(name.data() + i);
      const std::uint64_t ascii = word & 0x7f * kEachByte;
      const std::uint64_t is_upper = (ascii + (0x80 - 'A') * kEachByte) & ~(ascii + (0x7f - 'Z') * kEachByte) & ~word;
      store_unaligned(&bytes_[i], word | (is_upper & 0x80 * kEachByte) >> 2);
    }
    return {bytes_.data(), name.size()};
  }

 private:
  static constexpr std::uint64_t kEachByte = 0x0101010101010101;

  std::array<std::uint8_t, dns::kMaxNameBytes + 1> bytes_;
};

// Holds a client's query and the cache key for it.
class ParsedQuery {
 public:
  // Parses the lookup's query, and sets its status to a miss.
  void parse(larder_lookup& lookup) {
    if (dns::parse_query({lookup.query, lookup.query_size}, query) != dns::Rcode::noerror) throw Error("a bad query");
    key = {name_.assign(query.name()), query.type, !query.checking_disabled(), {}};
    lookup.status = LARDER_MISS;
  }

  dns::Query query;
  KeyView key;

 private:
  LowerName name_;
};

struct RecordView {
  Bytes owner;  // This is empty if the owner is the question's name.
  dns::Type type{};
  Seconds ttl = 0;
  Bytes data;
};

using SectionCounts = std::array<std::uint16_t, 3>;

// Reads an upstream's response, and throws if it is malformed.
class Response {
 public:
  explicit Response(Bytes message) : message_(message) {
    require(dns::kHeaderBytes);
    const std::size_t size = dns::expand_name(message, position_, owner_.data());
    require(size == 0 ? message.size() : 4);
    const bool authenticated = (flags() & dns::flag::kCheckingDisabled) == 0;
    key_ = {name_.assign({owner_.data(), size}), dns::Type{dns::read16(&message[position_])}, authenticated, {}};
    position_ += 4;
  }

  [[nodiscard]] const KeyView& key() const noexcept { return key_; }
  [[nodiscard]] std::uint16_t flags() const noexcept { return dns::read16(&message_[2]); }
  // These two require that for_each_record() has been called.
  [[nodiscard]] Seconds least_ttl() const noexcept { return least_ttl_; }
  [[nodiscard]] const SectionCounts& counts() const noexcept { return counts_; }

  // Calls `visitor(section, record)` for every record except OPT.
  template <typename Visitor>
  void for_each_record(const Visitor& visitor) {
    for (std::size_t section = 0; section < counts_.size(); ++section) {
      for (unsigned left = dns::read16(&message_[6 + 2 * section]); left > 0; --left) {
        const RecordView record = next_record();
        if (record.type == dns::Type::opt) continue;
        least_ttl_ = std::min(least_ttl_, record.ttl);
        ++counts_[section];
        visitor(section, record);
      }
    }
  }

 private:
  void require(std::size_t bytes) const {
    if (position_ + bytes > message_.size()) throw Error("a bad response");
  }
  Bytes next_owner() {
    require(2);
    if (dns::read16(&message_[position_]) == (dns::kPointerBits | dns::kHeaderBytes)) {
      position_ += 2;
      return {};
    }
    const Bytes owner(owner_.data(), dns::expand_name(message_, position_, owner_.data()));
    if (owner.empty()) require(message_.size());
    return dns::same_name(owner, key_.name) ? Bytes{} : owner;
  }
  RecordView next_record() {
    const Bytes owner = next_owner();
    require(dns::kRecordFixedBytes);
    const std::uint8_t* fixed = &message_[position_];
    const Bytes data(fixed + dns::kRecordFixedBytes, dns::read16(fixed + 8));
    require(dns::kRecordFixedBytes + data.size());
    position_ += dns::kRecordFixedBytes + data.size();
    return {owner, dns::Type{dns::read16(fixed)}, dns::read32(fixed + 4), data};
  }

  Bytes message_;
  std::size_t position_ = dns::kHeaderBytes;
  std::array<std::uint8_t, dns::kMaxNameBytes + 1> owner_;
  LowerName name_;
  KeyView key_;
  Seconds least_ttl_ = UINT32_MAX;
  SectionCounts counts_{};
};

// Builds the reply to a lookup, with each TTL lowered by `age`.
class ReplyWriter {
 public:
  ReplyWriter(larder_lookup& lookup, const dns::Query& query, Seconds age) noexcept
      : lookup_(lookup),
        query_(query),
        age_(age),
        records_(copy_bytes(lookup.reply + dns::kHeaderBytes, {query.question.data(), query.question_bytes()})),
        end_(records_),
        limit_(lookup.reply + std::min<std::size_t>(lookup.reply_capacity, query.udp_bytes) - kOptRecordBytes) {}

  void add(const RecordView& record) noexcept {
    if (end_ + 2 + record.owner.size() + dns::kRecordFixedBytes + record.data.size() > limit_) {
      truncated_ = true;
      return;
    }
    end_ = record.owner.empty() ? dns::write16(end_, dns::kPointerBits | dns::kHeaderBytes)
                                : copy_bytes(end_, record.owner);
    end_ = dns::write16(dns::write16(end_, static_cast<std::size_t>(record.type)), dns::kClassIn);
    end_ = copy_bytes(dns::write16(dns::write32(end_, record.ttl - age_), record.data.size()), record.data);
  }

  void finish(std::uint16_t flags, SectionCounts counts) noexcept {
    flags |= query_.flags & (dns::flag::kRecursionDesired | dns::flag::kCheckingDisabled);
    if (truncated_) {
      flags |= dns::flag::kTruncated;
      counts = {};
      end_ = records_;
    }
    if (query_.has_edns) {
      *end_++ = 0;
      end_ = dns::write16(dns::write16(end_, static_cast<std::size_t>(dns::Type::opt)), dns::kDefaultUdpBytes);
      end_ = dns::write16(dns::write32(end_, query_.dnssec_ok ? dns::kDnssecOk : 0), 0);
      ++counts[2];
    }
    std::uint8_t* header = dns::write16(dns::write16(dns::write16(lookup_.reply, query_.id), flags), 1);
    for (const std::uint16_t count : counts) header = dns::write16(header, count);
    lookup_.reply_size = end_ - lookup_.reply;
    lookup_.status = LARDER_OK;
  }

 private:
  static constexpr std::size_t kOptRecordBytes = 1 + dns::kRecordFixedBytes;

  larder_lookup& lookup_;
  const dns::Query& query_;
  Seconds age_;
  std::uint8_t* records_;
  std::uint8_t* end_;
  std::uint8_t* limit_;
  bool truncated_ = false;
};

// Step 5 packs a record as the owner's size (0 for the question's name), type, TTL, the data's size, owner and data.
inline constexpr std::size_t kPackedFixedBytes = 9;
// This is enough for the packed records of any message, even after its names are expanded.
inline constexpr std::size_t kPackedRoom = dns::kMaxMessageBytes / 12 * (kPackedFixedBytes + dns::kMaxNameBytes);

// Packs the record, and returns a pointer just past it.
inline std::uint8_t* pack_records(Response& response, std::uint8_t* out) {
  response.for_each_record([&](std::size_t /*section*/, const RecordView& record) {
    out[0] = static_cast<std::uint8_t>(record.owner.size());
    store_unaligned(out + 1, record.type);
    store_unaligned(out + 3, record.ttl);
    store_unaligned(out + 7, static_cast<std::uint16_t>(record.data.size()));
    out = copy_bytes(copy_bytes(out + kPackedFixedBytes, record.owner), record.data);
  });
  return out;
}

inline void add_packed_records(Bytes packed, ReplyWriter& reply) noexcept {
  for (const std::uint8_t* at = packed.data(); at < packed.data() + packed.size();) {
    const Bytes owner(at + kPackedFixedBytes, at[0]);
    const Bytes data(owner.data() + owner.size(), load_unaligned<std::uint16_t>(at + 7));
    reply.add({owner, load_unaligned<dns::Type>(at + 1), load_unaligned<Seconds>(at + 3), data});
    at = data.data() + data.size();
  }
}

}  // namespace larder::bench
