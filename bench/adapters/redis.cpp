#include <hiredis/hiredis.h>

#include "bench/adapters/key_value_store.hpp"

namespace larder::bench {
namespace {

// Uses GET for one key, MGET for a batch, and pipelined SETEX for stores.
class Redis final : public KeyValueStore {
 public:
  explicit Redis(const std::string& socket) : context_(redisConnectUnix(socket.c_str()), redisFree) {
    if (!context_ || context_->err != 0) throw Error("cannot connect to Redis at '" + socket + "'");
  }

  void flush() override {
    for (; unanswered_ > 0; --unanswered_) receive();
  }

 private:
  using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;
  static constexpr std::size_t kPipelineDepth = 512;

  void send(std::span<const std::string_view> words) {
    std::array<const char*, kBatchSize + 1> starts{};
    std::array<std::size_t, kBatchSize + 1> sizes{};
    for (std::size_t i = 0; i < words.size(); ++i) {
      starts[i] = words[i].data();
      sizes[i] = words[i].size();
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(), sizes.data());
  }

  Reply receive() {
    void* object = nullptr;
    if (redisGetReply(context_.get(), &object) != REDIS_OK) throw Error(std::string("Redis: ") + context_->errstr);
    Reply reply(static_cast<redisReply*>(object), freeReplyObject);
    if (reply->type == REDIS_REPLY_ERROR) throw Error(std::string("Redis: ") + reply->str);
    return reply;
  }

  void get(std::span<const std::string> keys) override {
    std::array<std::string_view, kBatchSize + 1> words{keys.size() == 1 ? "GET" : "MGET"};
    std::ranges::copy(keys, words.begin() + 1);
    send({words.data(), keys.size() + 1});
    const Reply reply = receive();
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const redisReply& value = keys.size() == 1 ? *reply : *reply->element[i];
      if (value.type == REDIS_REPLY_STRING) found(i, text_bytes({value.str, value.len}));
    }
  }

  void put(const std::string& key, Bytes value, Seconds ttl) override {
    send(std::array<std::string_view, 4>{"SETEX", key, std::to_string(ttl), as_text(value)});
    if (++unanswered_ == kPipelineDepth) flush();
  }

  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
  std::size_t unanswered_ = 0;
};

}  // namespace

std::unique_ptr<CacheAdapter> connect_redis(const std::string& socket) { return std::make_unique<Redis>(socket); }

}  // namespace larder::bench
