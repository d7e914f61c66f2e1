// As much of the Redis protocol as a server needs for clients like hiredis: a request is an array of bulk strings.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace larder::cachedb {

inline constexpr std::size_t kMaxWords = 16;
// Room for the largest DNS message, with Unbound's times, a key and a command.
inline constexpr std::size_t kMaxRequestBytes = std::size_t{66} * 1024;

// Its views point into the input.
struct Request {
  enum class Status : std::uint8_t { whole, partial, refused };

  Status status = Status::partial;
  std::string_view fault;  // Why it was refused. The rest of the stream then has no meaning.
  std::size_t bytes = 0;   // How much of the input a whole request takes.
  std::size_t word_count = 0;
  std::array<std::string_view, kMaxWords> words;
};

// Reads the request that `input` starts with. One past the limits is refused as soon as its lengths say so, and so no
// input of kMaxRequestBytes is partial.
[[nodiscard]] Request parse_request(std::string_view input) noexcept;

// These append a reply.
void reply_status(std::string& out, std::string_view text);
void reply_error(std::string& out, std::string_view text);
void reply_integer(std::string& out, std::size_t number);
void reply_string(std::string& out, std::string_view bytes);
void reply_nil(std::string& out);

}  // namespace larder::cachedb
