#include "client/common/valkey/resp.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include "arena/support/base/error.hpp"

namespace larder::valkey {
namespace {

constexpr std::size_t kMaxListItems = 1 << 18;
constexpr unsigned kMaxListDepth = 6;

unsigned depth_of(const redisReadTask* task) noexcept {
  unsigned depth = 0;
  for (; task != nullptr; task = task->parent) ++depth;
  return depth;
}

// hiredis allocates for whatever length a list claims, and from version 1.0 it nests lists until the stack overflows.
// These functions refuse a list that is too long or too deep before hiredis builds it.
redisReplyObjectFunctions* bounded_reply_functions(const redisReader& reader) {
  static const redisReplyObjectFunctions standard = *reader.fn;
  static redisReplyObjectFunctions bounded = [] {
    redisReplyObjectFunctions functions = standard;
    functions.createArray = [](const redisReadTask* task, auto count) -> void* {
      const bool is_sane = static_cast<std::size_t>(count) <= kMaxListItems && depth_of(task) <= kMaxListDepth;
      return is_sane ? standard.createArray(task, count) : nullptr;
    };
    return functions;
  }();
  return &bounded;
}

Reply to_reply(const redisReply& raw) {
  switch (raw.type) {
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS: return {Reply::Kind::text, {raw.str, raw.len}};
    case REDIS_REPLY_ERROR: return Reply::failure({raw.str, raw.len});
    case REDIS_REPLY_INTEGER: return {Reply::Kind::number, {}, raw.integer};
    case REDIS_REPLY_ARRAY: break;
    default: return {};
  }
  Reply list{Reply::Kind::list};
  list.items.reserve(raw.elements);
  for (const redisReply* item : std::span(raw.element, raw.elements)) list.items.push_back(to_reply(*item));
  return list;
}

}  // namespace

Command::Command(std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) add(word);
}

Command& Command::add(std::string_view word) {
  ++count_;
  words_.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  return *this;
}

std::string Command::wire() const { return fmt::format("*{}\r\n{}", count_, words_); }

const Reply& Reply::operator[](std::size_t index) const noexcept {
  static const Reply nil;
  return index < items.size() ? items[index] : nil;
}

const Reply& Reply::field(std::string_view name) const noexcept {
  std::size_t index = 0;
  while (index < items.size() && items[index].text != name) index += 2;
  return (*this)[index + 1];
}

ReplyReader::ReplyReader() : reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
  reader_->fn = bounded_reply_functions(*reader_);
}

std::vector<Reply> ReplyReader::feed(Bytes bytes) {
  unfinished_bytes_ += bytes.size();
  if (unfinished_bytes_ > kMaxReplyBytes) throw Error("a reply is too large");
  const std::string_view text = as_text(bytes);
  redisReaderFeed(reader_.get(), text.data(), text.size());
  for (std::vector<Reply> replies;;) {
    void* raw = nullptr;
    if (redisReaderGetReply(reader_.get(), &raw) != REDIS_OK) throw Error("it does not speak Valkey's protocol");
    if (raw == nullptr) return replies;
    const std::unique_ptr<void, void (*)(void*)> owner(raw, freeReplyObject);
    replies.push_back(to_reply(*static_cast<redisReply*>(raw)));
    unfinished_bytes_ = 0;
  }
}

}  // namespace larder::valkey
