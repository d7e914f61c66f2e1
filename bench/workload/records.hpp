// Reads and compares the records of a message, with no help from the parser that the benchmark measures.
#pragma once

#include <array>
#include <span>
#include <string>

#include "arena/clock.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::bench {

// Holds the records of a response's answer and authority sections. The message must outlive it.
class Records {
 public:
  struct Record {
    std::size_t owner_at;
    std::size_t ttl_at;
    std::size_t data_at;
    std::size_t data_bytes;
    dns::Type type;
    Seconds ttl;
  };

  explicit Records(Bytes message) noexcept;

  [[nodiscard]] bool is_valid() const noexcept { return is_valid_; }
  // The rest require is_valid().
  [[nodiscard]] Bytes name() const noexcept { return question_.first(question_.size() - 4); }
  [[nodiscard]] dns::Type type() const noexcept { return dns::Type{dns::read16(&question_[question_.size() - 4])}; }
  [[nodiscard]] std::span<const Record> all() const noexcept { return {records_.data(), count_}; }
  [[nodiscard]] std::span<const Record> answers() const noexcept { return all().first(answers_); }
  [[nodiscard]] std::span<const Record> authority() const noexcept { return all().subspan(answers_); }

  // Returns the name that starts at this offset, expanded and in lower case.
  [[nodiscard]] std::string name_at(std::size_t position) const;
  // Returns, in the same form, the name that the aliases lead to. That is the question's name if there are none.
  [[nodiscard]] std::string last_name() const;

  // Returns whether this has the question, rcode, answers and any SOA of `original`, however they are ordered and
  // compressed. A TTL may be no higher than the original's or `stale_ttl`.
  [[nodiscard]] bool is_aged_copy_of(const Records& original, Seconds stale_ttl) const noexcept;

 private:
  static constexpr std::size_t kMaxRecords = 24;

  bool read() noexcept;

  Bytes message_;
  Bytes question_;
  std::array<Record, kMaxRecords> records_;
  std::size_t answers_ = 0;
  std::size_t count_ = 0;
  bool is_valid_;
};

}  // namespace larder::bench
