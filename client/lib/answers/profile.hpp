#pragma once

#include "arena/string_list.hpp"
#include "client/lib/answers/upstream_query.hpp"

namespace larder::dns {

// What a resolver tells larderd about itself, for `larder doctor` to compare. It travels as a list of three strings.
struct Profile {
  static constexpr std::size_t kMaxUpstreamsBytes = 300;

  std::string_view tag;
  std::string_view upstreams;     // This is cut to kMaxUpstreamsBytes.
  std::string_view upstreams_id;  // These are the bytes of upstreams_id() of the whole text.

  [[nodiscard]] static std::string encode(const Settings& settings) {
    std::string list;
    arena::append_to_list(list, settings.tag);
    arena::append_to_list(list, std::string_view(settings.upstreams).substr(0, kMaxUpstreamsBytes));
    arena::append_to_list(list, as_text(object_bytes(dns::upstreams_id(settings.upstreams))));
    return list;
  }

  // The views point into `list`. Later versions may add strings.
  [[nodiscard]] static std::optional<Profile> parse(std::string_view list) {
    const auto strings = arena::parse_list(list);
    if (!strings || strings->size() < 3) return std::nullopt;
    return Profile{(*strings)[0], (*strings)[1], (*strings)[2]};
  }
};

}  // namespace larder::dns
