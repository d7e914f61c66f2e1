#include "client/resolver/worker/journal.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <climits>
#include <ctime>

#include "client/lib/dns/name.hpp"

namespace larder::resolver {
namespace {

struct Mnemonic {
  std::uint16_t number;
  std::string_view name;
};

constexpr auto kTypeNames = std::to_array<Mnemonic>(
    {{1, "A"},      {2, "NS"},     {5, "CNAME"},   {6, "SOA"},    {12, "PTR"},   {13, "HINFO"}, {15, "MX"},
     {16, "TXT"},   {28, "AAAA"},  {33, "SRV"},    {35, "NAPTR"}, {39, "DNAME"}, {43, "DS"},    {44, "SSHFP"},
     {46, "RRSIG"}, {47, "NSEC"},  {48, "DNSKEY"}, {50, "NSEC3"}, {52, "TLSA"},  {64, "SVCB"},  {65, "HTTPS"},
     {251, "IXFR"}, {252, "AXFR"}, {255, "ANY"},   {257, "CAA"}});

constexpr auto kRcodeNames = std::to_array<Mnemonic>({{0, "NOERROR"},
                                                      {1, "FORMERR"},
                                                      {2, "SERVFAIL"},
                                                      {3, "NXDOMAIN"},
                                                      {4, "NOTIMP"},
                                                      {5, "REFUSED"},
                                                      {6, "YXDOMAIN"},
                                                      {16, "BADVERS"}});

std::string mnemonic(std::span<const Mnemonic> names, std::uint16_t number, std::string_view prefix) {
  const auto found = std::ranges::find(names, number, &Mnemonic::number);
  return found != names.end() ? std::string(found->name) : fmt::format("{}{}", prefix, number);
}

std::string timestamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  std::tm parts{};
  ::gmtime_r(&now.tv_sec, &parts);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     parts.tm_hour, parts.tm_min, parts.tm_sec, now.tv_nsec / 1'000'000);
}

// A name's text is printable ASCII already.
std::string json_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

std::string type_name(dns::Type type) { return mnemonic(kTypeNames, static_cast<std::uint16_t>(type), "TYPE"); }

std::string rcode_name(dns::Rcode rcode) { return mnemonic(kRcodeNames, static_cast<std::uint16_t>(rcode), "RCODE"); }

void Journal::add_line(const Client& client, const dns::Query& query, dns::Rcode rcode, Source source) {
  const bool readable = query.name_bytes != 0;
  const std::string line = fmt::format(
      R"({{"time":"{}","client":"{}","transport":"{}","name":"{}","type":"{}","rcode":"{}","source":"{}"}})"
      "\n",
      timestamp(), json_escaped(client.address.ip_text()), client.transport == dns::Transport::udp ? "udp" : "tcp",
      readable ? json_escaped(dns::name_text(query.name())) : "", readable ? type_name(query.type) : "",
      rcode_name(rcode), kSourceNames[static_cast<std::size_t>(source)]);
  // Up to this size, a write to a pipe is whole, so workers' lines never mix.
  if (lines_.size() + line.size() > PIPE_BUF) flush();
  lines_ += line;
}

void Journal::flush() noexcept {
  if (lines_.empty()) return;
  pollfd room{.fd = log_, .events = POLLOUT};
  if (::poll(&room, 1, 0) != 1 || ::write(log_, lines_.data(), lines_.size()) != std::ssize(lines_)) {
    status_.query_log_drops.add(std::ranges::count(lines_, '\n'));
  }
  lines_.clear();
}

}  // namespace larder::resolver
