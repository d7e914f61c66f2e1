#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "arena/clock.hpp"
#include "client/lib/dns/query.hpp"

namespace larder::dns {

// Holds the records of one section that share an owner and a type. Signatures form a set for each type that they cover.
struct RecordSet {
  Section section;
  Type type;
  Type covered;  // This is the type that a set of RRSIGs signs, and otherwise 0.
  Seconds ttl;   // This is the lowest of the records' TTLs (RFC 2181 section 5.2).
  Bytes owner;
  std::span<const Bytes> data;  // The data keeps its order, with names expanded and duplicates removed.
};

// Holds what a response's OPT record says.
struct ResponseEdns {
  bool present = false;
  bool dnssec_ok = false;
  std::uint8_t rcode_high_bits = 0;
  std::optional<SubnetOption> subnet;
  std::vector<std::uint8_t> errors;  // These are the Extended DNS Error options, in wire form.
};

// Checks a response and splits it into record sets. The results point into the response and into this object, and are
// valid until the next parse().
class Message {
 public:
  enum class Fault { none, malformed, too_large };

  // Requires that `question_end` is what parse_question() returned for the response, and is not 0.
  [[nodiscard]] Fault parse(Bytes response, std::size_t question_end);

  // Returns the sets in the order of their first records. Records of classes other than IN are left out.
  [[nodiscard]] std::span<RecordSet> sets() noexcept { return sets_; }
  [[nodiscard]] const ResponseEdns& edns() const noexcept { return edns_; }

 private:
  struct Record {
    std::uint32_t set;
    std::uint32_t order;
    Bytes data;
  };

  bool parse_record(Section section);
  bool parse_opt(Section section, const std::uint8_t* fixed, Bytes options);
  [[nodiscard]] Bytes read_owner();
  [[nodiscard]] std::optional<Bytes> expand_data(Type type, Bytes data);
  [[nodiscard]] std::uint32_t set_for(const RecordSet& wanted);
  void gather_sets();

  Bytes response_;
  std::size_t position_ = 0;
  Bytes question_name_;
  std::unique_ptr<std::uint8_t[]> expanded_;  // A vector would touch all of its worst-case size.
  std::size_t expanded_capacity_ = 0;
  std::size_t expanded_bytes_ = 0;
  std::vector<Record> records_;
  std::vector<Bytes> data_;
  std::vector<RecordSet> sets_;
  ResponseEdns edns_;
};

}  // namespace larder::dns
