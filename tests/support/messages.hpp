// Converts DNS messages to and from text with ldns, which shares no code with larder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "arena/support/base/bytes.hpp"

namespace larder::test {

using Wire = std::vector<std::uint8_t>;
using Lines = std::vector<std::string>;

struct Message {
  std::string question;  // "www.example.com. A"
  Lines answer;          // "www.example.com. 300 A 192.0.2.1"
  Lines authority;
  Lines additional;
  unsigned rcode = 0;
  std::string flags;               // Any of "aa tc rd ra ad cd do", in that order. QR is implied by the function.
  std::uint16_t udp_bytes = 1232;  // 0 leaves out the OPT record.
  Wire options;
  std::uint16_t id = 0x1234;
};

[[nodiscard]] Wire query_of(const Message& message);
[[nodiscard]] Wire response_of(const Message& message);
// Throws if ldns cannot read it.
[[nodiscard]] Message parse(Bytes wire);

// Returns the record sets of a zone file, each as the answer to its own question.
[[nodiscard]] std::vector<Message> record_sets_of(const std::string& zone_text);

[[nodiscard]] Lines sorted(Lines lines);

}  // namespace larder::test
