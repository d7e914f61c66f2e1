#pragma once

#include <optional>
#include <string_view>

#include "client/cli/inspect/decoded_answer.hpp"

namespace larder::cli {

// Says where an answer came from: the number of its line, message or packet, and the time at which its TTLs were
// current, if the file gives one.
struct SourcePosition {
  std::uint64_t position = 0;
  std::optional<std::int64_t> unix_seconds;
};

inline constexpr std::string_view kExpired = "expired";
inline constexpr std::string_view kIncompleteSet = "another record of its set could not be read";
inline constexpr std::string_view kOtherClass = "not of class IN";

// Receives the answers that a reader finds, and its reports of what it could not use.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void add(const DecodedAnswer& answer, const SourcePosition& from) = 0;
  // Returns false if the response is malformed. The reader then decides how to report it.
  [[nodiscard]] virtual bool add(Bytes response, const SourcePosition& from) = 0;
  // Reports valid input that a cache has no use for. `reason` is one of a few fixed texts.
  virtual void skip(std::uint64_t position, std::string_view reason) = 0;
  // Reports input that could not be read.
  virtual void fault(std::uint64_t position, std::string_view what) = 0;
};

}  // namespace larder::cli
