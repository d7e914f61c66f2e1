// Limits what the readers keep in memory. docs/cli.md states these limits.
#pragma once

#include <stdexcept>

#include "client/cli/inspect/decoded_answer.hpp"

namespace larder::cli {

// Ends the load. It does not derive from Error, because the readers catch an Error as a fault in one line and go on.
class LimitExceeded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Bounds the memory of one record set or answer. It admits records up to and including the first that overflows a DNS
// message, so that write_response() still finds the answer too large and the load skips it.
class AnswerLimit {
 public:
  [[nodiscard]] bool admit(const Record& record) { return admit(1 + dns::kRecordFixedBytes + record.data.size()); }
  [[nodiscard]] bool admit(const ExtendedError& error) { return admit(kErrorFixedBytes + error.text.size()); }

  // Returns how many times admit() has been called.
  [[nodiscard]] std::size_t offered() const noexcept { return offered_; }

 private:
  static constexpr std::size_t kErrorFixedBytes = 6;
  static constexpr std::uint32_t kMaxOffered = 131'072;

  bool admit(std::size_t least_wire_bytes) {
    if (++offered_ > kMaxOffered) {
      throw LimitExceeded(
          "one record set or entry has over 131,072 records, and no message holds 6,000; check the file");
    }
    if (wire_bytes_ > dns::kMaxMessageBytes) return false;
    wire_bytes_ += static_cast<std::uint32_t>(least_wire_bytes);
    return true;
  }

  std::uint32_t offered_ = 0;
  std::uint32_t wire_bytes_ = 0;
};

// Bounds the records that a reader keeps until the end of its file, by an estimate of their memory.
class FileLimit {
 public:
  void count(const Record& record, bool starts_set) {
    bytes_ += sizeof record + record.owner.size() + record.data.size();
    if (starts_set) bytes_ += kSetBytes + record.owner.size();
    if (bytes_ > kMaxBytes) throw LimitExceeded("its records take over 4 GiB of memory; split the file");
  }

 private:
  static constexpr std::uint64_t kSetBytes = 128;  // This covers the set and its node in a hash table.
  static constexpr std::uint64_t kMaxBytes = std::uint64_t{4096} * kMiB;

  std::uint64_t bytes_ = 0;
};

}  // namespace larder::cli
