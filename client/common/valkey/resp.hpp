// Encodes commands and decodes replies in Valkey's protocol, RESP2. Nothing here uses a socket.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arena/support/base/bytes.hpp"

struct redisReader;  // NOLINT(readability-identifier-naming)

namespace larder::valkey {

// A command and its arguments. wire() returns the bytes to send.
class Command {
 public:
  Command(std::initializer_list<std::string_view> words);

  Command& add(std::string_view word);
  [[nodiscard]] std::string wire() const;

 private:
  std::size_t count_ = 0;
  std::string words_;
};

// One reply from Valkey. The fields that do not belong to its kind are empty or 0.
struct Reply {
  enum class Kind : std::uint8_t { nil, text, number, list, error };

  Kind kind = Kind::nil;
  std::string text;
  std::int64_t number = 0;
  std::vector<Reply> items;

  // Returns an error reply that stands in for one that never came.
  [[nodiscard]] static Reply failure(std::string reason) { return {Kind::error, std::move(reason)}; }

  [[nodiscard]] bool failed() const noexcept { return kind == Kind::error; }
  [[nodiscard]] bool failed_with(std::string_view code) const noexcept { return failed() && text.starts_with(code); }
  // Returns an element of a list, or a nil reply if the index is past the end.
  [[nodiscard]] const Reply& operator[](std::size_t index) const noexcept;
  // Returns the value of `name` in a map, or a nil reply. RESP2 sends a map as a list of alternating names and values.
  [[nodiscard]] const Reply& field(std::string_view name) const noexcept;
};

// Splits the bytes from one connection into replies, with hiredis.
class ReplyReader {
 public:
  static constexpr std::size_t kMaxReplyBytes = 16 * kMiB;

  ReplyReader();

  // Returns the replies that these bytes complete. Throws if they are not RESP, or a reply is too large.
  [[nodiscard]] std::vector<Reply> feed(Bytes bytes);

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::size_t unfinished_bytes_ = 0;
};

}  // namespace larder::valkey
