#include "client/lib/dns/reply.hpp"

#include <utility>

#include "client/lib/dns/plain_reply.hpp"

namespace larder::dns {
namespace {

constexpr ExtendedError kStaleAnswer{3, {}};

enum class Fit { whole, no_room, malformed };

// How far a reply's records are written, and how many each section has.
struct Body {
  std::uint8_t* end = nullptr;
  std::array<std::uint16_t, 3> counts{};
};

// What the writers of plain answers and of other answers both need to know about the reply.
struct ReplyContext {
  const Query& query;
  const Answer& answer;
  const ReplyOptions& options;
  Seconds age;
  std::uint8_t* start;
  std::uint8_t* limit;  // The records must end by here, to leave room for the OPT record.

  [[nodiscard]] Seconds ttl_left(Seconds ttl) const noexcept {
    return options.stale && age >= answer.ttl ? kStaleTtl : ttl - std::min(age, ttl);
  }
};

Fit write_plain_records(const ReplyContext& context, Body& body) noexcept {
  const Answer& answer = context.answer;
  const PlainRecords records(context.query.type, answer.records, answer.plain_count, context.ttl_left(answer.ttl));
  if (records.size() > static_cast<std::size_t>(context.limit - body.end)) return Fit::no_room;
  if (!records.is_well_formed()) return Fit::malformed;
  body.end = records.write(body.end, context.options.rotation);
  body.counts[0] = answer.plain_count;
  return Fit::whole;
}

// Writes the sets of an answer that is not plain.
class SetUnpacker {
 public:
  SetUnpacker(const ReplyContext& context, Body& body) noexcept
      : context_(context), body_(body), cursor_(context.answer.records) {
    for (; label_count_ < context.query.label_count; ++label_count_) {
      label_offsets_[label_count_] =
          static_cast<std::uint16_t>(kHeaderBytes + context.query.label_starts[label_count_]);
    }
    set_owner({context.start + kHeaderBytes, context.query.name_bytes});
  }

  Fit run() noexcept {
    format::SetHeader set{.ttl = context_.answer.ttl};
    // If room runs out, the reply is cut back to here. Only leaving out something required sets TC (RFC 2181 section
    // 9).
    std::optional<Body> cut;
    while (!cursor_.rest().empty()) {
      const Section previous = set.section;
      set = format::read_set_header(cursor_, context_.query.type, set.ttl);
      if (!cursor_.ok() || set.section < previous) return Fit::malformed;
      const bool starts_optional_authority = set.section != previous && context_.answer.authority_optional;
      if (set.section == Section::additional || starts_optional_authority) cut = body_;

      for_everyone_ = !needs_dnssec_ok(set.section, set.type, context_.query.type);
      if (for_everyone_ || context_.query.dnssec_ok) {
        write_set(set);
      } else {
        skip_set(set);
      }
      if (!cursor_.ok()) return Fit::malformed;
      if (!full_) continue;
      if (!cut) return Fit::no_room;
      body_ = *cut;
      break;
    }
    return Fit::whole;
  }

 private:
  void skip_set(const format::SetHeader& set) noexcept {
    for (std::uint32_t i = 0; i < set.count; ++i) cursor_.bytes(cursor_.number());
  }

  void write_set(const format::SetHeader& set) noexcept {
    const std::size_t address_size = address_bytes(set.type);
    const Bytes addresses = cursor_.bytes(set.count * address_size);
    const std::uint32_t first_address = scale_to(context_.options.rotation, set.count);
    for (std::uint32_t i = 0; i < set.count && !full_ && cursor_.ok(); ++i) {
      if (i == 0 && set.owner) {
        std::uint8_t* const owner = body_.end;
        put_name(*set.owner);
        set_owner({owner, body_.end});
      } else {
        put(owner_);
      }
      std::uint8_t* const fixed = take(kRecordFixedBytes);
      if (fixed == nullptr) return;
      if (address_size != 0) {
        const std::uint32_t turn = first_address + i;
        put(addresses.subspan((turn < set.count ? turn : turn - set.count) * address_size, address_size));
      } else {
        format::read_record(
            cursor_, set.type, [&](Bytes bytes) { put(bytes); },
            [&](const format::PackedName& name) { put_name(name); });
      }
      std::uint8_t* to = write16(write16(fixed, static_cast<std::size_t>(set.type)), kClassIn);
      write16(write32(to, context_.ttl_left(set.ttl)), body_.end - fixed - kRecordFixedBytes);
      ++body_.counts[static_cast<std::size_t>(set.section)];
    }
  }

  // Notes where the owner was written. Its later records point there if a pointer can reach it, and else repeat it.
  void set_owner(Bytes written) noexcept {
    const std::size_t offset = written.data() - context_.start;
    owner_ = written;
    if (written.size() <= 2 || offset >= kPointerReach) return;
    write16(owner_pointer_.data(), kPointerBits | offset);
    owner_ = owner_pointer_;
  }

  void put_name(const format::PackedName& name) noexcept {
    if (full_) return;  // The name may refer to an earlier one that found no room.
    if (name.reference && *name.reference >= label_count_) cursor_.fail();
    std::uint8_t* to = cursor_.ok() ? take(name.labels.size() + (name.reference ? 2 : 1)) : nullptr;
    if (to == nullptr) return;
    for (std::size_t at = 0; for_everyone_ && at < name.labels.size(); at += name.labels[at] + 1U) {
      const std::size_t offset = to + at - context_.start;
      if (offset < kPointerReach) label_offsets_[label_count_++] = static_cast<std::uint16_t>(offset);
    }
    to = copy_in_chunks(to, name.labels);
    if (name.reference) {
      write16(to, kPointerBits | label_offsets_[*name.reference]);
    } else {
      *to = 0;
    }
  }

  void put(Bytes bytes) noexcept {
    if (std::uint8_t* to = take(bytes.size())) copy_in_chunks(to, bytes);
  }

  std::uint8_t* take(std::size_t size) noexcept {
    full_ = full_ || size > static_cast<std::size_t>(context_.limit - body_.end);
    return full_ ? nullptr : std::exchange(body_.end, body_.end + size);
  }

  const ReplyContext& context_;
  Body& body_;
  format::Cursor cursor_;
  bool full_ = false;
  bool for_everyone_ = true;
  Bytes owner_;
  std::array<std::uint8_t, 2> owner_pointer_{};
  std::size_t label_count_ = 0;
  std::array<std::uint16_t, format::kMaxReferences> label_offsets_;
};

// Writes the reply's OPT record and its options.
class ReplyEdns {
 public:
  ReplyEdns(const Query& query, const Answer& answer, const ReplyOptions& options, bool stale) noexcept
      : query_(query), answer_(answer), options_(options), stale_(stale) {}

  [[nodiscard]] std::size_t required_bytes() const noexcept { return query_.has_edns ? kOptBytes + subnet_bytes() : 0; }
  [[nodiscard]] std::size_t error_bytes() const noexcept {
    if (!query_.has_edns) return 0;
    return answer_.errors.size() + (stale_ ? kStaleAnswer.size() : 0) + (options_.error ? options_.error->size() : 0);
  }

  std::uint8_t* write(std::uint8_t* to, bool with_errors) const noexcept {
    const std::size_t options_bytes = subnet_bytes() + (with_errors ? error_bytes() : 0);
    to = write_opt(to, options_.max_udp_bytes, answer_.rcode, query_.dnssec_ok, options_bytes);
    if (options_bytes == 0) return to;
    if (subnet_bytes() != 0) to = SubnetOption{*query_.subnet, *options_.scope}.write(to);
    if (!with_errors) return to;
    to = copy_bytes(to, answer_.errors);
    if (stale_) to = kStaleAnswer.write(to);
    return options_.error ? options_.error->write(to) : to;
  }

 private:
  [[nodiscard]] std::size_t subnet_bytes() const noexcept {
    return options_.scope && query_.subnet ? SubnetOption{*query_.subnet}.size() : 0;
  }

  const Query& query_;
  const Answer& answer_;
  const ReplyOptions& options_;
  bool stale_;
};

}  // namespace

std::size_t write_reply(const Query& query, const Answer& answer, Time now, const ReplyOptions& options,
                        MutableBytes out) noexcept {
  if (out.size() < kClassicUdpBytes) return 0;
  const std::size_t room = reply_room(query, options.transport, options.max_udp_bytes, out);
  const ReplyEdns edns(query, answer, options, options.stale && !answer.fresh_at(now));
  const Seconds age = answer.age_at(now);
  const ReplyContext context{query, answer, options, age, out.data(), out.data() + room - edns.required_bytes()};

  std::uint8_t* const records = copy_in_chunks(&out[kHeaderBytes], {query.question.data(), query.question_bytes()});
  Body body{records};
  const Fit fit = answer.plain_count != 0 ? write_plain_records(context, body) : SetUnpacker(context, body).run();
  if (fit == Fit::malformed) return 0;
  if (fit == Fit::no_room) body = {records};

  // Extended errors are the first to go when room is short, and that too sets TC (RFC 8914 section 3).
  const bool errors_fit = edns.error_bytes() <= static_cast<std::size_t>(context.limit - body.end);
  if (query.has_edns) {
    body.end = edns.write(body.end, errors_fit);
    ++body.counts[2];
  }
  const bool truncated = fit == Fit::no_room || (!errors_fit && options.transport == Transport::udp);
  std::uint8_t* to =
      write16(write16(out.data(), query.id), reply_flags(query, answer) | (truncated ? flag::kTruncated : 0));
  to = write16(to, query.name_bytes != 0 ? 1 : 0);
  for (const std::uint16_t count : body.counts) to = write16(to, count);
  return body.end - out.data();
}

std::size_t write_error(const Query& query, Rcode rcode, const ReplyOptions& options, MutableBytes out) noexcept {
  ReplyOptions fresh = options;
  fresh.stale = false;
  return write_reply(query, {.rcode = rcode}, 0, fresh, out);
}

std::size_t write_stored_response(const KeyParts& key, const Answer& answer, Time now, MutableBytes out) noexcept {
  Query query = Query::about(text_bytes(key.name), key.type);
  query.flags |= flag::kAuthenticData | (key.variant.checking_disabled ? flag::kCheckingDisabled : 0);
  query.dnssec_ok = answer.dnssec_level == DnssecLevel::dnssec;
  ReplyOptions options{.transport = Transport::tcp};
  const SubnetScope subnet_scope = key.variant.subnet_scope;
  if (subnet_scope == SubnetScope::everyone) {
    // Any subnet will do for scope 0, but /0 would mean that none was sent.
    query.subnet = Subnet{Subnet::Family::ipv4, 1};
    options.scope = 0;
  } else if (subnet_scope == SubnetScope::subnet || subnet_scope == SubnetScope::exact_subnet) {
    query.subnet = key.variant.subnet;
    options.scope = key.variant.scope();
  }
  query.has_edns = query.dnssec_ok || query.subnet || !answer.errors.empty();
  return write_reply(query, answer, now, options, out);
}

}  // namespace larder::dns
