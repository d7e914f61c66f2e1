#include "client/common/text/mnemonics.hpp"

namespace larder::text {

std::string type_name(dns::Type type) {
  static constexpr auto kNames = std::to_array<std::pair<unsigned, std::string_view>>(
      {{1, "A"},      {2, "NS"},     {5, "CNAME"},   {6, "SOA"},    {12, "PTR"},   {13, "HINFO"}, {15, "MX"},
       {16, "TXT"},   {28, "AAAA"},  {33, "SRV"},    {35, "NAPTR"}, {39, "DNAME"}, {43, "DS"},    {44, "SSHFP"},
       {46, "RRSIG"}, {47, "NSEC"},  {48, "DNSKEY"}, {50, "NSEC3"}, {52, "TLSA"},  {64, "SVCB"},  {65, "HTTPS"},
       {251, "IXFR"}, {252, "AXFR"}, {255, "ANY"},   {257, "CAA"}});
  for (const auto& [number, name] : kNames) {
    if (number == static_cast<unsigned>(type)) return std::string(name);
  }
  return "TYPE" + std::to_string(static_cast<unsigned>(type));
}

std::string rcode_name(dns::Rcode rcode) {
  if (rcode <= dns::Rcode::yxdomain) return rcode_text(rcode);
  if (rcode == dns::Rcode::badvers) return "BADVERS";
  return rcode == dns::Rcode::badcookie ? "BADCOOKIE" : "RCODE" + std::to_string(static_cast<unsigned>(rcode));
}

std::string rcode_text(dns::Rcode rcode) {
  const auto number = static_cast<std::size_t>(rcode);
  return number < kRcodeNames.size() ? std::string(kRcodeNames[number]) : std::to_string(number);
}

}  // namespace larder::text
