#include "client/resolver/worker/query_samples.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace larder::resolver {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
using SampleWords = std::array<std::uint64_t, sizeof(QuerySample) / kWordBytes>;
using NameWords = std::array<std::uint64_t, 256 / kWordBytes>;
constexpr std::size_t kMaxRecordWords = (sizeof(SampleWords) + sizeof(NameWords)) / kWordBytes;

// A sampler aims for this, which is about 600 ordinary queries.
constexpr std::size_t kWordsPerSecond = SampleRing::kWords / 15;
// Traffic that passes the aim by this much within a second is a burst, and is sampled less at once.
constexpr std::size_t kWordsForBurst = kWordsPerSecond * 5 / 4;

constexpr std::size_t words_for(std::size_t bytes) noexcept { return (bytes + kWordBytes - 1) / kWordBytes; }

}  // namespace

std::size_t SampleRing::push(const QuerySample& sample, Bytes name) noexcept {
  const std::uint64_t start = end_.load(std::memory_order_relaxed);
  std::uint64_t end = start;
  // Pairs with the fence in read_since(): a reader that sees one of the new words also sees `start` as the end.
  std::atomic_thread_fence(std::memory_order_release);
  for (std::size_t at = 0; at < name.size(); at += kWordBytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, &name[at], std::min(kWordBytes, name.size() - at));
    words_[end++ % kWords].store(word, std::memory_order_relaxed);
  }
  for (const std::uint64_t word : std::bit_cast<SampleWords>(sample))
    words_[end++ % kWords].store(word, std::memory_order_relaxed);
  end_.store(end, std::memory_order_release);
  return end - start;
}

bool SampleRing::read_since(Time first, const std::function<void(const QuerySample&, Bytes)>& visitor) const {
  std::uint64_t position = end_.load(std::memory_order_acquire);
  // Copies the words before `position`, and returns false if the writer may have reached them meanwhile.
  const auto take = [&](std::span<std::uint64_t> out) {
    position -= out.size();
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = words_[(position + i) % kWords].load(std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_acquire);
    return end_.load(std::memory_order_relaxed) - position <= kWords - kMaxRecordWords;
  };
  while (position != 0) {
    SampleWords words;
    NameWords name;
    if (!take(words)) return false;
    const auto sample = std::bit_cast<QuerySample>(words);
    if (sample.second < first) break;
    if (!take(std::span(name).first(words_for(sample.name_bytes)))) return false;
    visitor(sample, object_bytes(name).first(sample.name_bytes));
  }
  return true;
}

void QuerySampler::add(QuerySample sample, Bytes name) noexcept {
  sample.second = second_;
  sample.weight = weight_;
  sample.name_bytes = static_cast<std::uint8_t>(name.size());
  const std::size_t words = ring_.push(sample, name);
  words_if_all_ += words * weight_;
  words_at_weight_ += words;
  if (words_at_weight_ < kWordsForBurst) return;
  // The later steps of a burst are short, so that together they overwrite little of the ring.
  set_weight(std::uint64_t{weight_} * 2);
  words_at_weight_ = kWordsForBurst - kWordsPerSecond / 4;
}

void QuerySampler::start_second(Time now) noexcept {
  set_weight(now == second_ + 1 ? words_if_all_ / kWordsPerSecond + 1 : 1);
  second_ = now;
  words_if_all_ = words_at_weight_ = 0;
}

void QuerySampler::set_weight(std::uint64_t weight) noexcept {
  weight_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(weight, UINT32_MAX));
  threshold_ = UINT32_MAX / weight_;
}

}  // namespace larder::resolver
