#include "client/lib/dns/encoder.hpp"

#include "arena/entry.hpp"
#include "client/lib/dns/answer_format.hpp"
#include "client/lib/dns/scrubber.hpp"
#include "client/lib/dns/set_writer.hpp"

namespace larder::dns {
namespace {

// A TTL with its top bit set counts as a large one (RFC 8767 section 4), which the cap then cuts.
Seconds clamp_ttl(Seconds ttl, const Policy& policy) noexcept {
  return ttl == 0 ? 0 : std::min({std::max(ttl, policy.min_ttl), policy.max_ttl, kMaxTtl});
}

bool is_plain_data(Type type, Bytes data) noexcept {
  if (type == Type::txt) return !data.empty() && data[0] + 1U == data.size();
  return address_bytes(type) != 0 && data.size() == address_bytes(type);
}

}  // namespace

struct Encoder::Scratch {
  // Most responses are a few addresses and nothing else. This reads those without taking them apart, and leaves
  // anything unusual, sound or not, to encode_sets().
  bool encode_plain(Bytes response, std::size_t position) noexcept {
    const Query& query = encoded.query;
    const std::size_t count = read16(&response[6]);
    const std::uint32_t other_records = read32(&response[8]);
    if ((query.flags & (flag::kRcode | flag::kAuthenticData)) != 0) return false;
    if (count == 0 || count > format::kPlainCountMask || other_records > 1) return false;

    std::array<Bytes, format::kPlainCountMask> data;
    Seconds ttl = UINT32_MAX;
    for (std::size_t i = 0; i < count; ++i) {
      if (response.size() - position < 2 + kRecordFixedBytes) return false;
      const std::uint8_t* record = &response[position];
      position += 2 + kRecordFixedBytes;
      if (read16(record) != (kPointerBits | kHeaderBytes) || read16(record + 2) != static_cast<unsigned>(query.type) ||
          read16(record + 4) != kClassIn || read16(record + 10) > response.size() - position) {
        return false;
      }
      data[i] = response.subspan(position, read16(record + 10));
      position += data[i].size();
      if (!is_plain_data(query.type, data[i])) return false;
      for (std::size_t earlier = 0; earlier < i; ++earlier) {
        if (data[earlier].back() == data[i].back() && same_bytes(data[earlier], data[i])) return false;
      }
      ttl = std::min(ttl, read32(record + 6));
    }
    if (response.size() - position != other_records * kOptBytes) return false;
    if (other_records == 1) {
      const std::uint8_t* opt = &response[position];
      if (opt[0] != 0 || read16(opt + 1) != static_cast<unsigned>(Type::opt) || opt[5] != 0 || read16(opt + 9) != 0) {
        return false;
      }
      note_edns((read32(opt + 5) & kDnssecOk) != 0);
    }
    answer.ttl = clamp_ttl(ttl, *policy);
    decide(answer.ttl != 0 ? Cacheability::cacheable : Cacheability::zero_ttl);
    write_plain({data.data(), count});
    return true;
  }

  void encode_sets(Bytes response, std::size_t question_end) {
    if (const Message::Fault fault = message.parse(response, question_end); fault != Message::Fault::none) {
      encoded.cacheability = fault == Message::Fault::too_large ? Cacheability::too_large : Cacheability::malformed;
      return;
    }
    const ResponseEdns& edns = message.edns();
    if (edns.present) note_edns(edns.dnssec_ok);
    if (edns.subnet) {
      encoded.query.subnet = edns.subnet->source;
      encoded.scope = edns.subnet->scope;
    }
    answer.rcode = static_cast<Rcode>(edns.rcode_high_bits << 4 | (encoded.query.flags & flag::kRcode));
    answer.authentic = (encoded.query.flags & flag::kAuthenticData) != 0;
    answer.errors = edns.errors;

    scrubber.scrub(encoded.query, message.sets(), policy->keep_unrelated);
    const bool denial = answer.rcode == Rcode::nxdomain || !scrubber.answered();
    clamp_ttls(denial);
    if (answer.rcode != Rcode::noerror && answer.rcode != Rcode::nxdomain) {
      decide(Cacheability::failure);
    } else if (denial && scrubber.soa() == nullptr) {
      decide(is_referral() ? Cacheability::referral : Cacheability::no_soa);
    } else {
      decide(answer.ttl != 0 ? Cacheability::cacheable : Cacheability::zero_ttl);
    }
    write_sets(denial);
  }

  // Returns whether a response with no answer and no SOA is a referral (RFC 2308 section 2.2).
  [[nodiscard]] bool is_referral() const noexcept {
    const std::span<RecordSet* const> sets = scrubber.picked();
    const auto delegates = [](const RecordSet* set) {
      return set->section == Section::authority && set->type == Type::ns;
    };
    return (encoded.query.flags & (flag::kAuthoritative | flag::kRecursionAvailable | flag::kRcode)) == 0 &&
           std::ranges::any_of(sets, delegates);
  }

  void note_edns(bool dnssec_ok) noexcept {
    encoded.query.has_edns = true;
    encoded.query.dnssec_ok = dnssec_ok;
    if (dnssec_ok) answer.dnssec_level = DnssecLevel::dnssec;
  }

  void clamp_ttls(bool denial) noexcept {
    // A denial lasts as long as its SOA says (RFC 2308 section 5), and so do its proofs (RFC 9077). `min_ttl` does not
    // raise that, so that a name that comes to exist is seen in time.
    Seconds denial_ttl = kMaxTtl;
    if (const RecordSet* soa = scrubber.soa(); denial && soa != nullptr) {
      denial_ttl = std::min({soa->ttl, read32(soa->data[0].last(4).data()), policy->max_negative_ttl});
    }
    answer.ttl = scrubber.picked().empty() ? 0 : kMaxTtl;
    for (RecordSet* set : scrubber.picked()) {
      set->ttl = clamp_ttl(set->ttl, *policy);
      if (set->section == Section::authority) set->ttl = std::min(set->ttl, denial_ttl);
      answer.ttl = std::min(answer.ttl, set->ttl);
    }
  }

  void decide(Cacheability cacheability) noexcept {
    encoded.cacheability = cacheability;
    if (cacheability == Cacheability::cacheable)
      answer.stale_seconds = std::min(policy->stale_seconds, kMaxStaleSeconds);
    encoded.discard_at = received_at + answer.ttl + answer.stale_seconds;
  }

  void write_plain(std::span<const Bytes> data) noexcept {
    answer.plain_count = static_cast<std::uint8_t>(data.size());
    std::uint8_t* to = answer.write_fields(value.data());
    for (const Bytes record : data) to = copy_bytes(to, record);
    encoded.value = {value.data(), to};
  }

  void write_sets(bool denial) {
    const std::span<RecordSet* const> sets = scrubber.picked();
    const Type type = encoded.query.type;
    if (!denial && answer.rcode == Rcode::noerror && !answer.authentic && answer.errors.empty() && sets.size() == 1 &&
        sets[0]->data.size() <= format::kPlainCountMask &&
        std::ranges::all_of(sets[0]->data, [&](Bytes data) { return is_plain_data(type, data); })) {
      write_plain(sets[0]->data);
      return;
    }
    // A wildcard's proof is not optional (RFC 4035 section 3.1.3.3).
    answer.authority_optional = !denial && std::ranges::none_of(sets, [](const RecordSet* set) {
      return set->section == Section::authority && (set->type == Type::nsec || set->type == Type::nsec3);
    });
    const std::uint8_t* end = writer.write(encoded.query, sets, answer.ttl, answer.write_fields(value.data()));
    if (end == nullptr || end > value.data() + arena::kMaxValueBytes) {
      encoded.cacheability = Cacheability::too_large;
    } else {
      encoded.value = {value.data(), end};
    }
  }

  Encoded encoded;
  Answer answer;
  const Policy* policy = nullptr;
  Time received_at = 0;
  Message message;
  Scrubber scrubber;
  SetWriter writer;
  std::array<std::uint8_t, Answer::kMaxFieldBytes + kMaxMessageBytes + SetWriter::kRoomBytes> value;
};

Encoder::Encoder() : scratch_(std::make_unique_for_overwrite<Scratch>()) {}
Encoder::Encoder(Encoder&& other) noexcept = default;
Encoder& Encoder::operator=(Encoder&& other) noexcept = default;
Encoder::~Encoder() = default;

const Encoded& Encoder::encode(Bytes response, DnssecLevel asked, const Policy& policy, Time received_at) {
  Scratch& scratch = *scratch_;
  scratch.answer = {.dnssec_level = asked};
  scratch.policy = &policy;
  scratch.received_at = received_at;
  Encoded& encoded = scratch.encoded;
  encoded.scope = 0;
  encoded.value = {};

  const std::size_t question_end = parse_question(response, encoded.query);
  const std::uint16_t flags = encoded.query.flags;
  if (question_end == 0 || response.size() > kMaxMessageBytes) {
    encoded.cacheability = Cacheability::malformed;
  } else if ((flags & (flag::kResponse | flag::kOpcode)) != flag::kResponse ||
             check_question(encoded.query) != Rcode::noerror) {
    encoded.cacheability = Cacheability::unsupported;
  } else if ((flags & flag::kTruncated) != 0) {
    encoded.cacheability = Cacheability::truncated;
  } else if (!scratch.encode_plain(response, question_end)) {
    scratch.encode_sets(response, question_end);
  }
  return encoded;
}

std::string_view describe(Cacheability cacheability) noexcept {
  switch (cacheability) {
    case Cacheability::cacheable: return "cacheable";
    case Cacheability::zero_ttl: return "a TTL of 0";
    case Cacheability::no_soa: return "no answer and no SOA";
    case Cacheability::referral: return "a referral";
    case Cacheability::failure: return "a failure rcode";
    case Cacheability::truncated: return "truncated";
    case Cacheability::malformed: return "malformed";
    case Cacheability::unsupported: return "not a response to a standard query in class IN";
    case Cacheability::too_large: return "too large with its names expanded";
  }
  return "unknown";
}

}  // namespace larder::dns
