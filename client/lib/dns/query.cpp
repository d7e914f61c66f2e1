#include "client/lib/dns/query.hpp"

#include "client/lib/dns/name.hpp"

namespace larder::dns {
namespace {

// `fixed` points to the OPT record's type, class, TTL and length.
Rcode parse_client_opt(const std::uint8_t* fixed, Bytes options, Query& query) noexcept {
  query.has_edns = true;
  query.udp_bytes = std::max(read16(fixed + 2), kClassicUdpBytes);
  query.dnssec_ok = (read32(fixed + 4) & kDnssecOk) != 0;
  if (fixed[5] != 0) return Rcode::badvers;
  const bool whole = for_each_option(options, [&](std::uint16_t code, Bytes data) {
    if (code != kSubnetOption) return;
    const std::optional<SubnetOption> option = SubnetOption::parse(data);
    query.has_bad_subnet |= !option || option->scope != 0 || query.subnet.has_value();
    if (option) query.subnet = option->source;
  });
  return whole ? Rcode::noerror : Rcode::formerr;
}

// Returns true if the question is followed by nothing, or by an OPT record of version 0 with no options. Otherwise it
// leaves `query` as it was.
bool parse_usual_ending(Bytes message, std::size_t position, Query& query) noexcept {
  const std::size_t additional = read16(&message[10]);
  if (read32(&message[6]) != 0 || additional > 1 || message.size() - position != additional * kOptBytes) return false;
  if (additional == 0) return true;
  const std::uint8_t* opt = &message[position];
  if (read32(opt) >> 8 != static_cast<unsigned>(Type::opt) || opt[6] != 0 || read16(opt + 9) != 0) return false;
  return parse_client_opt(opt + 1, {}, query) == Rcode::noerror;
}

[[gnu::noinline]] Rcode parse_client_records(Bytes message, std::size_t position, Query& query) noexcept {
  const unsigned before_additional = read16(&message[6]) + read16(&message[8]);
  const unsigned count = before_additional + read16(&message[10]);
  Rcode rcode = Rcode::noerror;
  for (unsigned i = 0; i < count; ++i) {
    std::array<std::uint8_t, kMaxNameBytes> owner;
    const bool at_root = position < message.size() && message[position] == 0;
    if (at_root) ++position;
    if (!at_root && expand_name(message, position, owner.data()) == 0) return Rcode::formerr;
    if (message.size() - position < kRecordFixedBytes) return Rcode::formerr;
    const std::uint8_t* fixed = &message[position];
    const std::size_t data_bytes = read16(fixed + 8);
    position += kRecordFixedBytes;
    if (message.size() - position < data_bytes) return Rcode::formerr;

    const auto type = static_cast<Type>(read16(fixed));
    if (type == Type::opt) {
      if (query.has_edns || !at_root || i < before_additional) return Rcode::formerr;
      rcode = parse_client_opt(fixed, message.subspan(position, data_bytes), query);
    } else if ((type == Type::tsig || type == Type::sig) && rcode == Rcode::noerror) {
      rcode = Rcode::refused;
    }
    position += data_bytes;
  }
  return rcode;  // Some clients pad a query after its last record.
}

}  // namespace

Query Query::about(Bytes name, Type type) noexcept {
  std::array<std::uint8_t, kHeaderBytes + kMaxNameBytes + 4> message{};
  write16(write16(&message[2], flag::kRecursionDesired), 1);
  write16(write16(copy_bytes(&message[kHeaderBytes], name), static_cast<std::size_t>(type)), kClassIn);
  Query query;
  [[maybe_unused]] const std::size_t end = parse_question(message, query);
  return query;
}

std::size_t parse_question(Bytes message, Query& query) noexcept {
  query.udp_bytes = kClassicUdpBytes;
  query.has_edns = query.dnssec_ok = query.has_bad_subnet = false;
  query.subnet.reset();
  query.name_bytes = 0;
  if (message.size() < kHeaderBytes) return 0;
  query.id = read16(message.data());
  query.flags = read16(&message[2]);
  const Bytes rest = message.subspan(kHeaderBytes);
  if (read16(&message[4]) != 1 || rest.size() < 5) return 0;

  // The question's name is the first in a message, so it cannot be compressed.
  const std::size_t limit = std::min(rest.size() - 4, kMaxNameBytes);
  std::size_t position = 0;
  std::size_t labels = 0;
  for (std::size_t length = rest[0]; length != 0; length = rest[position]) {
    query.label_starts[labels++] = static_cast<std::uint8_t>(position);
    position += length + 1;
    if (length > kMaxLabelBytes || position >= limit) return 0;
  }
  query.label_starts[labels] = static_cast<std::uint8_t>(position);
  query.label_count = static_cast<std::uint8_t>(labels);
  query.name_bytes = static_cast<std::uint8_t>(position + 1);
  query.type = static_cast<Type>(read16(&rest[position + 1]));
  copy_in_chunks(query.question.data(), rest.first(position + 5));
  return kHeaderBytes + position + 5;
}

Rcode check_question(const Query& query) noexcept {
  if (read16(&query.question[query.name_bytes + 2]) != kClassIn) return Rcode::refused;
  if (query.type == Type::axfr || query.type == Type::ixfr) return Rcode::refused;
  if (query.type == Type::opt || query.type == Type::tsig || query.type == Type{0}) return Rcode::formerr;
  // RFC 6895 section 3.1 keeps 128 to 255 for types that are not data.
  return query.type >= Type{128} && query.type < Type::any ? Rcode::notimp : Rcode::noerror;
}

[[gnu::flatten]] bool parse_usual_query(Bytes message, Query& query) noexcept {
  const std::size_t question_end = parse_question(message, query);
  return question_end != 0 && (query.flags & (flag::kResponse | flag::kOpcode)) == 0 &&
         check_question(query) == Rcode::noerror && parse_usual_ending(message, question_end, query);
}

std::optional<Rcode> finish_unusual_query(Bytes message, Query& query) noexcept {
  const std::size_t question_end = query.name_bytes != 0 ? kHeaderBytes + query.question_bytes() : 0;
  if (message.size() < kHeaderBytes || (query.flags & flag::kResponse) != 0) return std::nullopt;
  // Even a message with no question may have an OPT record, which its reply must then have too.
  const bool readable = question_end != 0 || read16(&message[4]) == 0;
  const Rcode records =
      readable ? parse_client_records(message, std::max(question_end, kHeaderBytes), query) : Rcode::formerr;
  if ((query.flags & flag::kOpcode) != 0) return Rcode::notimp;
  if (records != Rcode::noerror) return records;
  if (question_end == 0) return Rcode::formerr;
  const Rcode question = check_question(query);
  return question == Rcode::noerror && read32(&message[6]) != 0 ? Rcode::formerr : question;
}

std::size_t write_query(const Query& query, std::uint8_t* out) noexcept {
  std::uint8_t* to = write16(write16(write16(out, query.id), query.flags), 1);
  to = write16(write32(to, 0), query.has_edns ? 1 : 0);
  to = copy_bytes(to, {query.question.data(), query.question_bytes()});
  if (query.has_edns) {
    const SubnetOption option{query.subnet.value_or(Subnet{})};
    to = write_opt(to, query.udp_bytes, Rcode::noerror, query.dnssec_ok, query.subnet ? option.size() : 0);
    if (query.subnet) to = option.write(to);
  }
  return to - out;
}

bool responds_to(Bytes message, const Query& query) noexcept {
  if (query.name_bytes == 0 || message.size() < kHeaderBytes + query.question_bytes()) return false;
  const Bytes question = message.subspan(kHeaderBytes);
  return (read16(&message[2]) & (flag::kResponse | flag::kOpcode)) == flag::kResponse && read16(&message[4]) == 1 &&
         same_name(question.first(query.name_bytes), query.name()) &&
         read32(&question[query.name_bytes]) == read32(&query.question[query.name_bytes]);
}

bool is_bare_error(Bytes message) noexcept {
  if (message.size() < kHeaderBytes) return false;
  const std::uint16_t flags = read16(&message[2]);
  const auto rcode = static_cast<Rcode>(flags & flag::kRcode);
  const bool is_error =
      rcode == Rcode::formerr || rcode == Rcode::servfail || rcode == Rcode::notimp || rcode == Rcode::refused;
  return (flags & flag::kResponse) != 0 && read16(&message[4]) == 0 && (is_error || (flags & flag::kTruncated) != 0);
}

}  // namespace larder::dns
