// Valkey's protocol, RESP2, with no socket.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arena/support/base/bytes.hpp"

struct redisReader;  // NOLINT(readability-identifier-naming)

namespace larder::fleet {

class Command {
 public:
  Command(std::initializer_list<std::string_view> words);

  Command& add(std::string_view word);
  [[nodiscard]] std::string wire() const;

 private:
  std::size_t count_ = 0;
  std::string words_;
};

// Reading it as another kind than it is gives an empty text, 0 or no items.
struct Reply {
  enum class Kind : std::uint8_t { nil, text, number, list, error };

  Kind kind = Kind::nil;
  std::string text;
  std::int64_t number = 0;
  std::vector<Reply> items;

  // Stands for a reply that never came.
  [[nodiscard]] static Reply failure(std::string reason) { return {Kind::error, std::move(reason)}; }

  [[nodiscard]] bool failed() const noexcept { return kind == Kind::error; }
  [[nodiscard]] bool failed_with(std::string_view code) const noexcept { return failed() && text.starts_with(code); }
  // Nil past the end.
  [[nodiscard]] const Reply& operator[](std::size_t index) const noexcept;
  // The value of `name` in a map, which RESP2 sends as a list of names and values. Nil if there is none.
  [[nodiscard]] const Reply& field(std::string_view name) const noexcept;
};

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

}  // namespace larder::fleet
