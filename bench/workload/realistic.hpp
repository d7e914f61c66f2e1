// Implements workload.hpp for the shapes that have aliases and denials.
#pragma once

#include "bench/workload/workload.hpp"

namespace larder::bench::realistic {

// Writes the entry's name, type and class, and returns their end.
std::uint8_t* write_question(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;

std::size_t write_response(Shape shape, EntryNumber entry, std::uint8_t* out) noexcept;
std::size_t write_response_to(Shape shape, Bytes name, dns::Type type, std::uint8_t* out) noexcept;
[[nodiscard]] std::optional<EntryNumber> entry_named(Shape shape, Bytes name, dns::Type type) noexcept;

}  // namespace larder::bench::realistic
