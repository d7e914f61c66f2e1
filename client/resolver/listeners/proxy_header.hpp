// A proxy puts a header of the PROXY protocol, version 2, before each datagram or connection, to name the real client.
// HAProxy's "proxy-protocol.txt" defines it.
#pragma once

#include <optional>

#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

struct ProxyHeader {
  enum class Status { whole, partial, invalid };
  static constexpr std::size_t kMaxBytes = 1024;

  // Reads the header at the start of `input`.
  [[nodiscard]] static ProxyHeader parse(Bytes input) noexcept;

  Status status = Status::invalid;
  std::size_t bytes = 0;
  std::optional<Address> client;  // There is none if the proxy asks for itself, as in a health check.
};

// Counts that a listed proxy has sent no valid header, and logs the first time that a worker sees it.
void reject_without_header(const Address& proxy, WorkerStatus& status);

}  // namespace larder::resolver
