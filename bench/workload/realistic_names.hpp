// Decides which names of the realistic workload exist, where their aliases lead and how long their records last.
#pragma once

#include <array>

#include "bench/workload/name_kinds.hpp"
#include "bench/workload/split_mix.hpp"

namespace larder::bench::realistic {

// Clients ask for names in the first role. The others are the names that aliases lead through and to.
enum class Role : std::uint8_t { asked, first_hop, second_hop, third_hop, own_target, shared_target };

struct WireName {
  std::array<std::uint8_t, 64> room;
  std::size_t size = 0;

  [[nodiscard]] Bytes bytes() const noexcept { return {room.data(), size}; }
};

// A Host is one name of the workload.
struct Host {
  Shape shape;
  NameNumber number;  // For an alias's target, this is the number of an asked name that leads to it.
  Role role = Role::asked;

  [[nodiscard]] static std::optional<Host> named(Shape shape, Bytes name) noexcept;

  [[nodiscard]] WireName name() const noexcept;
  // Returns the host that this one is an alias for, if it is an alias.
  [[nodiscard]] std::optional<Host> next() const noexcept;
  [[nodiscard]] Seconds alias_ttl() const noexcept;

  // The rest are for a host that is no alias.
  [[nodiscard]] bool exists() const noexcept;
  [[nodiscard]] std::size_t record_count(dns::Type type) const noexcept;
  [[nodiscard]] Seconds ttl() const noexcept;
  // Returns the source of its made-up bytes. Each `use` gives another.
  [[nodiscard]] SplitMix random(std::uint8_t use) const noexcept;
};

[[nodiscard]] constexpr bool is_fixed(Shape shape) noexcept { return shape >= Shape::two_addresses; }

}  // namespace larder::bench::realistic
