#pragma once

#include <string>

#include "client/resolver/supervisor/crew.hpp"

namespace larder::resolver {

struct Reloads {
  std::uint64_t applied = 0;
  std::uint64_t failed = 0;
};

// The text of /metrics, summed over the workers, past and present.
[[nodiscard]] std::string metrics_page(const Crew& crew, const Setup& setup, const Reloads& reloads);

}  // namespace larder::resolver
