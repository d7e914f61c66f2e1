#pragma once

#include <atomic>

#include "bench/programs/figures.hpp"
#include "bench/workload/workload.hpp"

namespace larder::bench {

// Answers queries as the workload's upstream, and counts them. One thread may respond while others read the counts.
class Responder {
 public:
  explicit Responder(Shape shape) noexcept : shape_(shape) {}

  // Turns the query in `message`, which has kResponseRoom bytes, into its response. Returns that size, or 0 for none.
  std::size_t respond(std::uint8_t* message, std::size_t size) noexcept;

  [[nodiscard]] Figures counts() const;
  [[nodiscard]] std::uint64_t total() const noexcept { return regular_ + one_time_ + targets_ + foreign_; }

 private:
  Shape shape_;
  std::atomic<std::uint64_t> regular_ = 0;
  std::atomic<std::uint64_t> one_time_ = 0;
  std::atomic<std::uint64_t> targets_ = 0;  // A resolver asks these itself, to follow an alias.
  std::atomic<std::uint64_t> foreign_ = 0;  // These are for other names, such as health checks. They get no records.
};

}  // namespace larder::bench
