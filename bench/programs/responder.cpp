#include "bench/programs/responder.hpp"

#include <array>

namespace larder::bench {

std::size_t Responder::respond(std::uint8_t* message, std::size_t size) noexcept {
  std::size_t root = dns::kHeaderBytes;
  while (root < size && message[root] != 0) root += 1 + message[root];
  const std::size_t question_end = root + 5;
  if (question_end > size) return 0;
  const Bytes name(message + dns::kHeaderBytes, message + root + 1);
  const dns::Type type{dns::read16(message + root + 1)};
  const bool has_edns = size >= question_end + kOptBytes;
  const bool dnssec_ok = has_edns && (dns::read32(message + question_end + 5) & dns::kDnssecOk) != 0;
  std::uint16_t flags = dns::read16(message + 2) & (dns::flag::kRecursionDesired | dns::flag::kCheckingDisabled);

  std::array<std::uint8_t, kResponseRoom> response;
  const auto entry = entry_named(shape_, name, type);
  const std::size_t bytes =
      entry ? write_response(shape_, *entry, response.data()) : write_response_to(shape_, name, type, response.data());
  ++(bytes == 0 ? foreign_ : !entry ? targets_ : entry >= kFirstOneTimeEntry ? one_time_ : regular_);

  std::uint8_t* end = message + question_end;
  dns::write32(message + 6, 0);
  if (!has_edns && bytes > dns::kClassicUdpBytes + kOptBytes) {
    flags |= dns::flag::kTruncated;
  } else if (bytes > 0) {
    flags |= static_cast<std::uint16_t>(response[3] & dns::flag::kRcode);
    dns::write32(message + 6, dns::read32(&response[6]));  // These are the counts of answer and authority records.
    end = copy_bytes(end, {&response[question_end], &response[bytes - kOptBytes]});
  }
  dns::write16(message + 2, flags | dns::flag::kResponse | dns::flag::kRecursionAvailable);
  dns::write16(message + 10, has_edns ? 1 : 0);
  if (has_edns) end = dns::write_opt(end, dns::kDefaultUdpBytes, dns::Rcode::noerror, dnssec_ok, 0);
  return end - message;
}

Figures Responder::counts() const {
  return Figures()
      .add("regular", regular_.load())
      .add("one_time", one_time_.load())
      .add("targets", targets_.load())
      .add("foreign", foreign_.load());
}

}  // namespace larder::bench
