#include "client/cachedb/resp.hpp"

#include <optional>

namespace larder::cachedb {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kMalformed = "Protocol error: expected an array of bulk strings";
constexpr std::string_view kOversized = "Protocol error: a request may have at most 16 words and 66 KiB";
static_assert(kMaxWords == 16 && kMaxRequestBytes == std::size_t{66} * 1024, "kOversized states them");

// Reads the parts of a request in order. After a step fails, failure() tells whether the input was short or invalid.
class RequestReader {
 public:
  explicit RequestReader(std::string_view input) noexcept : input_(input.substr(0, kMaxRequestBytes)) {}

  // Reads a length such as "*3\r\n" or "$64\r\n", whose first character is `mark`.
  std::optional<std::size_t> length(char mark, std::size_t limit) noexcept {
    if (!skip({&mark, 1})) return std::nullopt;
    const std::size_t start = position_;
    std::size_t value = 0;
    for (; position_ < input_.size() && input_[position_] >= '0' && input_[position_] <= '9'; ++position_) {
      if (position_ > start && value == 0) return refuse(kMalformed);
      value = value * 10 + (input_[position_] - '0');
      if (value > limit) return refuse(kOversized);
    }
    if (position_ == start && position_ < input_.size()) return refuse(kMalformed);
    return skip(kLineEnd) ? std::optional(value) : std::nullopt;
  }

  std::optional<std::string_view> word() noexcept {
    const auto size = length('$', kMaxRequestBytes - position_);
    if (!size || *size > input_.size() - position_) return std::nullopt;
    const std::string_view text = input_.substr(position_, *size);
    position_ += *size;
    return skip(kLineEnd) ? std::optional(text) : std::nullopt;
  }

  [[nodiscard]] std::size_t position() const noexcept { return position_; }

  [[nodiscard]] Request failure() const noexcept {
    if (!error_.empty()) return {Request::Status::refused, error_};
    return input_.size() == kMaxRequestBytes ? Request{Request::Status::refused, kOversized} : Request{};
  }

 private:
  bool skip(std::string_view expected) noexcept {
    const std::string_view found = input_.substr(position_, expected.size());
    if (!expected.starts_with(found)) refuse(kMalformed);
    position_ += found.size();
    return found == expected;
  }

  std::nullopt_t refuse(std::string_view fault) noexcept {
    error_ = fault;
    return std::nullopt;
  }

  std::string_view input_;
  std::size_t position_ = 0;
  std::string_view error_;
};

}  // namespace

Request parse_request(std::string_view input) noexcept {
  RequestReader reader(input);
  const auto count = reader.length('*', kMaxWords);
  if (!count) return reader.failure();
  if (*count == 0) return {Request::Status::refused, kMalformed};

  Request request{Request::Status::whole};
  while (request.word_count < *count) {
    const auto word = reader.word();
    if (!word) return reader.failure();
    request.words[request.word_count++] = *word;
  }
  request.bytes = reader.position();
  return request;
}

void reply_status(std::string& out, std::string_view text) { out.append("+").append(text).append(kLineEnd); }

void reply_error(std::string& out, std::string_view text) {
  out.append("-ERR ");
  // The text may quote the client, and a line end in it would start another reply.
  for (const char letter : text) out.push_back(letter >= ' ' && letter <= '~' ? letter : '?');
  out.append(kLineEnd);
}

void reply_integer(std::string& out, std::size_t number) {
  out.append(":").append(std::to_string(number)).append(kLineEnd);
}

void reply_string(std::string& out, std::string_view bytes) {
  out.append("$").append(std::to_string(bytes.size())).append(kLineEnd).append(bytes).append(kLineEnd);
}

void reply_nil(std::string& out) { out.append("$-1").append(kLineEnd); }

}  // namespace larder::cachedb
