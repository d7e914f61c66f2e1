#include "client/cli/text/field_checks.hpp"

#include <netdb.h>

#include <algorithm>
#include <cstdlib>

#include "arena/support/base/error.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/record_data.hpp"

namespace larder::cli {
namespace {

bool starts_with_letter(std::string_view word) noexcept { return word[0] >= 'A'; }

void check_number(std::string_view word, std::size_t bytes) {
  (void)parse_number(word, (std::uint64_t{1} << 8 * bytes) - 1, "a number");
}

void check_types(Words words) {
  for (const std::string_view word : words) {
    if (!as_type(word)) throw Error(excerpt(word) + " is not a known record type; write it as TYPE and its number");
  }
}

void check_whole_bytes(Words words) {
  std::size_t digits = 0;
  for (const std::string_view word : words) digits += word.size() - std::ranges::count(word, '.');
  if (digits % 2 != 0) throw Error(excerpt(words[0]) + " starts an odd number of hex digits");
}

// A location is two angles, each of up to three numbers and a compass point, and then up to four lengths (RFC 1876).
void check_location(Words words) {
  const auto check = [](std::string_view word, double least, double most) {
    const std::string text(word);
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool is_number = *end == '\0' || same_word(end, "m");
    const bool is_in_range = value >= least && value <= most;
    if (!is_number || !is_in_range) throw Error(excerpt(word) + " is out of range in a location");
  };
  for (const double degrees : {90, 180}) {
    for (bool is_first = true; !words.empty(); is_first = false) {
      const std::string_view word = words[0];
      words = words.subspan(1);
      if (starts_with_letter(word)) break;
      check(word, 0, is_first ? degrees : 59.999);
    }
  }
  if (words.size() > 4) throw Error(excerpt(words[4]) + " follows the location");
  for (std::size_t i = 0; i < words.size(); ++i) check(words[i], i == 0 ? -100'000 : 0, i == 0 ? 42'849'672.95 : 9e7);
}

void check_services(Words words) {
  const std::string protocol = lower_case(words[0]);
  if (getprotobyname(protocol.c_str()) == nullptr) check_number(protocol, 1);
  for (const std::string_view word : words.subspan(1)) {
    if (getservbyname(lower_case(word).c_str(), protocol.c_str()) == nullptr) check_number(word, 2);
  }
}

// The words are a precedence, the gateway's type, an algorithm, the gateway and a key (RFC 4025).
void check_ipsec_key(Words words) {
  if (words.size() < 4) return;
  for (const std::string_view word : words.first(3)) check_number(word, 1);
  if (words[1] == "3" && !is_absolute(words[3])) throw Error(excerpt(words[3]) + " needs its final dot here");
}

}  // namespace

void check_field(const ldns_rdf* parsed, Words words) {
  const std::string_view word = words[0];
  switch (ldns_rdf_get_type(parsed)) {
    case LDNS_RDF_TYPE_INT8:
    case LDNS_RDF_TYPE_INT16:
    case LDNS_RDF_TYPE_INT32: return check_number(word, ldns_rdf_size(parsed));
    case LDNS_RDF_TYPE_ALG:
    case LDNS_RDF_TYPE_CERT_ALG:
    case LDNS_RDF_TYPE_CERTIFICATE_USAGE:
    case LDNS_RDF_TYPE_SELECTOR:
    case LDNS_RDF_TYPE_MATCHING_TYPE:
      if (!starts_with_letter(word)) check_number(word, ldns_rdf_size(parsed));
      return;
    case LDNS_RDF_TYPE_TIME:
      if (word.size() != std::string_view("YYYYMMDDHHmmSS").size()) check_number(word, 4);
      return;
    case LDNS_RDF_TYPE_PERIOD: return void(parse_ttl(word));
    case LDNS_RDF_TYPE_TYPE: return check_types(words.first(1));
    case LDNS_RDF_TYPE_NSEC: return check_types(words);
    case LDNS_RDF_TYPE_HEX:
    case LDNS_RDF_TYPE_NSAP: return check_whole_bytes(words);
    case LDNS_RDF_TYPE_LOC: return check_location(words);
    case LDNS_RDF_TYPE_APL: return void(parse_subnet(word.substr(word.find(':') + 1)));
    case LDNS_RDF_TYPE_WKS: return check_services(words);
    case LDNS_RDF_TYPE_IPSECKEY: return check_ipsec_key(words);
    default: return;
  }
}

}  // namespace larder::cli
