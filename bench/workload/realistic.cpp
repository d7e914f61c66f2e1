#include "bench/workload/realistic.hpp"

#include "bench/workload/labels.hpp"
#include "bench/workload/realistic_names.hpp"
#include "bench/workload/response_writer.hpp"

namespace larder::bench::realistic {
namespace {

// This is priority 1, the owner as its target, ALPN h3 and h2, and the start of a hint with two IPv4 addresses.
constexpr std::array<std::uint8_t, 17> kHttpsStart = {0, 1, 0, 0, 1, 0, 6, 2, 'h', '3', 2, 'h', '2', 0, 4, 0, 8};

struct Question {
  Host host;
  dns::Type type;
};

Question question_of(Shape shape, EntryNumber entry) noexcept {
  if (is_fixed(shape)) return {{shape, entry}, dns::Type::a};
  const EntryPlace place = place_of(entry);
  return {{shape, place.name}, place.kind->types[place.position]};
}

// Returns a name outside the workload, such as a mail or name server has.
WireName server_name(SplitMix& random) noexcept {
  WireName name;
  const Labels labels(random);
  name.size = write_top_label(random, labels.write(random.next() >> 24, random, name.room.data())) - name.room.data();
  return name;
}

void add_random_words(ResponseWriter& writer, SplitMix& random, std::size_t words) noexcept {
  for (std::size_t i = 0; i < words; ++i) writer.add32(static_cast<std::uint32_t>(random.next()));
}

void add_text(ResponseWriter& writer, SplitMix& random) noexcept {
  std::array<std::uint8_t, 1 + 96> text;
  text[0] = static_cast<std::uint8_t>(32 + random.below(65));
  for (std::size_t done = 0; done < text[0]; done += 8) write_letters(&text[1 + done], random.next(), 8);
  writer.add({text.data(), 1U + text[0]});
}

void add_data(ResponseWriter& writer, dns::Type type, std::size_t record, SplitMix& random) noexcept {
  switch (type) {
    case dns::Type::aaaa: add_random_words(writer, random, 4); break;
    case dns::Type::txt: add_text(writer, random); break;
    case dns::Type::ptr: writer.add_name(server_name(random).bytes()); break;
    case dns::Type::mx:
      writer.add16(10 * (record + 1));
      writer.add_name(server_name(random).bytes());
      break;
    case dns::Type::https:
      writer.add(kHttpsStart);
      add_random_words(writer, random, 2);
      break;
    default:  // The address's last bits keep any two records from being equal.
      writer.add32(static_cast<std::uint32_t>(random.next() << 3 | record));
  }
}

// The SOA depends only on the zone, which for an alias's target is its provider's.
void add_soa(ResponseWriter& writer, const Host& host, Bytes name) noexcept {
  Bytes zone = name.subspan(1 + name[0]);
  if (host.role != Role::asked) zone = zone.subspan(1 + zone[0]);
  SplitMix random(load_unaligned<std::uint64_t>(&zone[1]));
  WireName mailbox;
  mailbox.size = copy_bytes(copy_bytes(mailbox.room.data(), text_bytes("\12hostmaster")), zone) - mailbox.room.data();
  writer.start_record(dns::Section::authority, zone, dns::Type::soa, host.ttl());
  writer.add_name(server_name(random).bytes());
  writer.add_name(mailbox.bytes());
  add_random_words(writer, random, 1);
  for (const Seconds timer : {7200U, 900U, 1'209'600U, host.ttl()}) writer.add32(timer);
}

std::size_t write_response_to(Question question, std::uint8_t* out) noexcept {
  auto [host, type] = question;
  WireName name = host.name();
  const bool exists = host.next() || host.exists();
  ResponseWriter writer(out, name.bytes(), type, exists ? dns::Rcode::noerror : dns::Rcode::nxdomain);
  while (const std::optional<Host> next = host.next()) {
    writer.start_record(dns::Section::answer, name.bytes(), dns::Type::cname, host.alias_ttl());
    host = *next;
    name = host.name();
    writer.add_name(name.bytes());
    if (type == dns::Type::cname) return writer.finish();
  }
  const std::size_t records = host.record_count(type);
  SplitMix random = host.random(static_cast<std::uint8_t>(type));
  for (std::size_t record = 0; record < records; ++record) {
    writer.start_record(dns::Section::answer, name.bytes(), type, host.ttl());
    add_data(writer, type, record, random);
  }
  if (records == 0) add_soa(writer, host, name.bytes());
  return writer.finish();
}

}  // namespace

std::uint8_t* write_question(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept {
  const auto [host, type] = question_of(shape, entry);
  out = copy_bytes(out, host.name().bytes());
  return dns::write16(dns::write16(out, static_cast<std::size_t>(type)), dns::kClassIn);
}

std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept {
  const std::size_t size = write_response_to(question_of(shape, entry), out);
  dns::write16(out, entry);
  return size;
}

std::size_t write_response_to(Shape shape, Bytes name, dns::Type type, std::uint8_t* out) noexcept {
  const std::optional<Host> host = Host::named(shape, name);
  return host ? write_response_to({*host, type}, out) : 0;
}

std::optional<EntryNumber> entry_named(Shape shape, Bytes name, dns::Type type) noexcept {
  const std::optional<Host> host = Host::named(shape, name);
  if (!host || host->role != Role::asked) return std::nullopt;
  if (is_fixed(shape)) return type == dns::Type::a ? std::optional(host->number) : std::nullopt;
  const NameKind& kind = kind_of(host->number);
  for (std::size_t position = 0; position < kind.entries_a_name; ++position) {
    if (kind.types[position] == type) return first_entry_of(host->number) + position;
  }
  return std::nullopt;
}

}  // namespace larder::bench::realistic
