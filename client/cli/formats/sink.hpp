#pragma once

#include <optional>
#include <string_view>

#include "client/cli/formats/decoded_answer.hpp"

namespace larder::cli {

// Where an answer came from: the number of its line, message or packet, and when its TTLs held, if the file says.
struct Provenance {
  std::uint64_t position = 0;
  std::optional<std::int64_t> unix_seconds;
};

inline constexpr std::string_view kExpired = "expired";
inline constexpr std::string_view kOtherClass = "not of class IN";

// What a reader hands its findings to.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void add(const DecodedAnswer& answer, const Provenance& from) = 0;
  // False if it is malformed, which the reader reports as it sees fit.
  [[nodiscard]] virtual bool add(Bytes response, const Provenance& from) = 0;
  // Something sound that a cache has no use for. `reason` is one of a few fixed texts.
  virtual void skip(std::uint64_t position, std::string_view reason) = 0;
  // Something that should have been readable.
  virtual void fault(std::uint64_t position, std::string_view what) = 0;
};

}  // namespace larder::cli
