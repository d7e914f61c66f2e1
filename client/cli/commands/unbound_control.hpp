#pragma once

#include <span>
#include <string>

#include "client/common/purge/name_set.hpp"

namespace larder::cli {

// Has Unbound forget the targets, through its Unix control socket. It may forget more. Throws if Unbound cannot be
// reached, refuses, or does not answer.
void flush_unbound(const std::string& socket_path, std::span<const purge::Target> targets);

}  // namespace larder::cli
