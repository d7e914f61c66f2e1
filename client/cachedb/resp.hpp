// Parses requests and writes replies in the Redis protocol (RESP). A request must be an array of bulk strings.
// hiredis's reader is not used here, because it allocates for every word and does not limit a word's size.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace larder::cachedb {

inline constexpr std::size_t kMaxWords = 16;
// This fits the largest DNS message together with Unbound's times, a key and a command.
inline constexpr std::size_t kMaxRequestBytes = std::size_t{66} * 1024;

// The result of parsing one request. Its words point into the input.
struct Request {
  enum class Status : std::uint8_t { whole, partial, refused };

  Status status = Status::partial;
  std::string_view fault;  // This says why the request was refused. The rest of the stream cannot be parsed.
  std::size_t bytes = 0;   // A whole request takes this many bytes of the input.
  std::size_t word_count = 0;
  std::array<std::string_view, kMaxWords> words;
};

// Parses the request at the start of `input`. A request that is too large is refused as soon as its lengths show that,
// so an input of kMaxRequestBytes is never partial.
[[nodiscard]] Request parse_request(std::string_view input) noexcept;

// Each of these appends one reply to `out`.
void reply_status(std::string& out, std::string_view text);
void reply_error(std::string& out, std::string_view text);
void reply_integer(std::string& out, std::size_t number);
void reply_string(std::string& out, std::string_view bytes);
void reply_nil(std::string& out);

}  // namespace larder::cachedb
