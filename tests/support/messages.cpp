#include "tests/support/messages.hpp"

#include <ldns/ldns.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "arena/support/base/error.hpp"

namespace larder::test {
namespace {

using Packet = std::unique_ptr<ldns_pkt, void (*)(ldns_pkt*)>;

struct Flag {
  const char* name;
  bool (*get)(const ldns_pkt*);
  void (*set)(ldns_pkt*, bool);
};
constexpr std::array<Flag, 7> kFlags = {{{"aa", ldns_pkt_aa, ldns_pkt_set_aa},
                                         {"tc", ldns_pkt_tc, ldns_pkt_set_tc},
                                         {"rd", ldns_pkt_rd, ldns_pkt_set_rd},
                                         {"ra", ldns_pkt_ra, ldns_pkt_set_ra},
                                         {"ad", ldns_pkt_ad, ldns_pkt_set_ad},
                                         {"cd", ldns_pkt_cd, ldns_pkt_set_cd},
                                         {"do", ldns_pkt_edns_do, ldns_pkt_set_edns_do}}};

void check(ldns_status status, const std::string& what) {
  if (status != LDNS_STATUS_OK) throw Error("ldns: " + std::string(ldns_get_errorstr_by_id(status)) + ": " + what);
}

std::string take_text(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owned(text, free);
  if (!owned) throw Error("ldns cannot print a record");
  return text;
}

std::string question_text(const ldns_rr* record) {
  const ldns_rr_type type = ldns_rr_get_type(record);
  // ldns would read "ANY" back as a class.
  return take_text(ldns_rdf2str(ldns_rr_owner(record))) + ' ' +
         (type == LDNS_RR_TYPE_ANY ? "TYPE255" : take_text(ldns_rr_type2str(type)));
}

// Types that ldns has no exact text for come out in the form of RFC 3597.
std::string record_text(const ldns_rr* record) {
  ldns_output_format_storage storage{};
  ldns_output_format* format = ldns_output_format_init(&storage);
  for (const ldns_rr_type type : {LDNS_RR_TYPE_LOC, LDNS_RR_TYPE_WKS, LDNS_RR_TYPE_APL}) {
    ldns_output_format_set_type(format, type);
  }
  std::string text = take_text(ldns_rr2str_fmt(format, record));
  std::free(storage.bitmap != nullptr ? ldns_rdf_data(storage.bitmap) : nullptr);
  std::free(storage.bitmap);
  text.replace(text.find("\tIN\t"), 4, " ");
  std::ranges::replace(text, '\t', ' ');
  return text.substr(0, text.find_last_not_of(" \n") + 1);
}

Lines section_text(const ldns_rr_list* list) {
  Lines lines;
  for (std::size_t i = 0; i < ldns_rr_list_rr_count(list); ++i) lines.push_back(record_text(ldns_rr_list_rr(list, i)));
  return lines;
}

Wire wire_of(const Message& message, bool is_response) {
  const Packet packet(ldns_pkt_new(), ldns_pkt_free);
  ldns_rr* record = nullptr;
  check(ldns_rr_new_question_frm_str(&record, message.question.c_str(), nullptr, nullptr), message.question);
  ldns_pkt_push_rr(packet.get(), LDNS_SECTION_QUESTION, record);
  for (const auto& [section, lines] : {std::pair{LDNS_SECTION_ANSWER, &message.answer},
                                       {LDNS_SECTION_AUTHORITY, &message.authority},
                                       {LDNS_SECTION_ADDITIONAL, &message.additional}}) {
    for (const std::string& line : *lines) {
      check(ldns_rr_new_frm_str(&record, line.c_str(), 0, nullptr, nullptr), line);
      ldns_pkt_push_rr(packet.get(), section, record);
    }
  }
  ldns_pkt_set_id(packet.get(), message.id);
  ldns_pkt_set_qr(packet.get(), is_response);
  ldns_pkt_set_rcode(packet.get(), message.rcode & 0xf);
  ldns_pkt_set_edns_extended_rcode(packet.get(), static_cast<std::uint8_t>(message.rcode >> 4));
  ldns_pkt_set_edns_udp_size(packet.get(), message.udp_bytes);
  for (const Flag& flag : kFlags) flag.set(packet.get(), message.flags.find(flag.name) != std::string::npos);
  if (!message.options.empty()) {
    ldns_pkt_set_edns_data(
        packet.get(), ldns_rdf_new_frm_data(LDNS_RDF_TYPE_UNKNOWN, message.options.size(), message.options.data()));
  }
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  check(ldns_pkt2wire(&bytes, packet.get(), &size), message.question);
  Wire wire(bytes, bytes + size);
  std::free(bytes);
  return wire;
}

}  // namespace

Wire query_of(const Message& message) { return wire_of(message, false); }

Wire response_of(const Message& message) { return wire_of(message, true); }

Message parse(Bytes wire) {
  ldns_pkt* raw = nullptr;
  check(ldns_wire2pkt(&raw, wire.data(), wire.size()), "a message");
  const Packet packet(raw, ldns_pkt_free);
  Message message{ldns_pkt_qdcount(raw) != 0 ? question_text(ldns_rr_list_rr(ldns_pkt_question(raw), 0)) : "",
                  section_text(ldns_pkt_answer(raw)), section_text(ldns_pkt_authority(raw)),
                  section_text(ldns_pkt_additional(raw))};
  message.rcode = ldns_pkt_edns_extended_rcode(raw) << 4 | ldns_pkt_get_rcode(raw);
  for (const Flag& flag : kFlags) {
    if (flag.get(raw)) message.flags += (message.flags.empty() ? "" : " ") + std::string(flag.name);
  }
  message.udp_bytes = ldns_pkt_edns_udp_size(raw);
  if (const ldns_rdf* options = ldns_pkt_edns_data(raw)) {
    message.options.assign(ldns_rdf_data(options), ldns_rdf_data(options) + ldns_rdf_size(options));
  }
  message.id = ldns_pkt_id(raw);
  return message;
}

std::vector<Message> record_sets_of(const std::string& zone_text) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fmemopen(const_cast<char*>(zone_text.data()), zone_text.size(), "r"),
                                                   fclose);
  ldns_zone* raw = nullptr;
  check(ldns_zone_new_frm_fp(&raw, file.get(), nullptr, 0, LDNS_RR_CLASS_IN), "a zone");
  const std::unique_ptr<ldns_zone, void (*)(ldns_zone*)> zone(raw, ldns_zone_deep_free);
  std::map<std::string, Lines> sets;
  sets[question_text(ldns_zone_soa(raw))].push_back(record_text(ldns_zone_soa(raw)));
  for (std::size_t i = 0; i < ldns_zone_rr_count(raw); ++i) {
    const ldns_rr* record = ldns_rr_list_rr(ldns_zone_rrs(raw), i);
    sets[question_text(record)].push_back(record_text(record));
  }
  std::vector<Message> messages;
  messages.reserve(sets.size());
  for (const auto& [question, records] : sets) messages.push_back({question, records});
  return messages;
}

Lines sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

}  // namespace larder::test
