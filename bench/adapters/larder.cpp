#include <sched.h>

#include <chrono>

#include "arena/support/base/error.hpp"
#include "bench/adapters/cache_adapter.hpp"

namespace larder::bench {
namespace {

class Larder final : public CacheAdapter {
 public:
  explicit Larder(const std::string& directory) {
    larder_cache* cache = nullptr;
    check(larder_open(directory.empty() ? nullptr : directory.c_str(), &cache));
    cache_.reset(cache);
    if (const char* last_error = larder_maintain(cache)) throw Error(last_error);
  }

  void answer(larder_lookup& lookup) override { larder_answer(cache_.get(), &lookup); }
  void answer_batch(std::span<larder_lookup> lookups) override {
    larder_answer_batch(cache_.get(), lookups.data(), lookups.size());
  }

  void store(Bytes response) override {
    if (try_store(response)) return;
    const auto deadline = std::chrono::steady_clock::now() + kTimeout;
    do {
      if (std::chrono::steady_clock::now() > deadline) check(LARDER_TIMED_OUT);
      ::sched_yield();  // The ring is full, and larderd may be waiting for this core.
    } while (!try_store(response));
  }
  void flush() override { check(larder_flush(cache_.get(), kTimeout.count())); }

 private:
  static constexpr std::chrono::milliseconds kTimeout{10'000};

  static void check(larder_status status) {
    if (status != LARDER_OK) throw Error(std::string("larder: ") + larder_status_text(status));
  }
  bool try_store(Bytes response) {
    const larder_status status = larder_store(cache_.get(), LARDER_NO_TICKET, response.data(), response.size());
    if (status != LARDER_DROPPED) check(status);
    return status == LARDER_OK;
  }

  std::unique_ptr<larder_cache, decltype(&larder_close)> cache_{nullptr, larder_close};
};

}  // namespace

std::unique_ptr<CacheAdapter> open_larder(const std::string& directory) { return std::make_unique<Larder>(directory); }

}  // namespace larder::bench
