#pragma once

#include <array>

#include "bench/workload/workload.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::bench {

// Writes a response record by record, and compresses its names as a server would. Answers must come first.
class ResponseWriter {
 public:
  // Requires kResponseRoom bytes at `out`.
  ResponseWriter(std::uint8_t* out, Bytes question_name, dns::Type type, dns::Rcode rcode) noexcept
      : start_(out), end_(out) {
    const std::size_t flags = kResponseFlags | static_cast<std::size_t>(rcode);
    for (const std::size_t word : std::array<std::size_t, 6>{0, flags, 1, 0, 0, 1}) add16(word);
    add_name(question_name);
    add16(static_cast<std::size_t>(type));
    add16(dns::kClassIn);
  }

  // Whatever is added after this call, and before the next one, is the record's data.
  void start_record(dns::Section section, Bytes owner, dns::Type type, Seconds ttl) noexcept {
    end_record();
    std::uint8_t* count = start_ + (section == dns::Section::answer ? 6 : 8);
    dns::write16(count, dns::read16(count) + 1U);
    add_name(owner);
    add16(static_cast<std::size_t>(type));
    add16(dns::kClassIn);
    add32(ttl);
    add16(0);
    data_ = end_;
  }

  void add16(std::size_t value) noexcept { end_ = dns::write16(end_, value); }
  void add32(std::uint32_t value) noexcept { end_ = dns::write32(end_, value); }
  void add(Bytes bytes) noexcept { end_ = copy_bytes(end_, bytes); }

  void add_name(Bytes name) noexcept {
    const Bytes kept(&names_[names_bytes_], name.size());
    copy_bytes(&names_[names_bytes_], name);
    names_bytes_ += name.size();
    for (Bytes rest = kept; rest[0] != 0; rest = rest.subspan(1 + rest[0])) {
      for (const Suffix& earlier : std::span(suffixes_).first(suffix_count_)) {
        if (same_bytes({earlier.bytes, earlier.size}, rest)) return add16(dns::kPointerBits | earlier.offset);
      }
      suffixes_[suffix_count_++] = {rest.data(), rest.size(), static_cast<std::size_t>(end_ - start_)};
      add(rest.first(1 + rest[0]));
    }
    *end_++ = 0;
  }

  // Adds the OPT record, and returns the response's size.
  std::size_t finish() noexcept {
    end_record();
    return dns::write_opt(end_, dns::kDefaultUdpBytes, dns::Rcode::noerror, false, 0) - start_;
  }

 private:
  struct Suffix {
    const std::uint8_t* bytes;
    std::size_t size;
    std::size_t offset;
  };

  void end_record() noexcept {
    if (data_ != nullptr) dns::write16(data_ - 2, end_ - data_);
  }

  std::uint8_t* start_;
  std::uint8_t* end_;
  std::uint8_t* data_ = nullptr;
  // These have room for the workload's largest response: four aliases and eight addresses.
  std::array<std::uint8_t, 1024> names_;
  std::array<Suffix, 48> suffixes_;
  std::size_t names_bytes_ = 0;
  std::size_t suffix_count_ = 0;
};

}  // namespace larder::bench
