#pragma once

#include <algorithm>
#include <string>

#include "client/resolver/worker/client.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// Counts each reply, and writes the query log.
class Journal {
 public:
  // `log` is -1 for no query log.
  Journal(WorkerStatus& status, int log) noexcept : status_(status), log_(log) {}

  void record(const Client& client, const dns::Query& query, dns::Rcode rcode, Source source) {
    status_.by_type[std::min(static_cast<std::size_t>(query.type), WorkerStatus::kTypes - 1)].add();
    status_.by_rcode[std::min(static_cast<std::size_t>(rcode), WorkerStatus::kRcodes - 1)].add();
    status_.by_source[static_cast<std::size_t>(source)].add();
    if (log_ >= 0) add_line(client, query, rcode, source);
  }

  // Lines that the log cannot take at once are dropped and counted: a reader that stalls must not stall DNS.
  void flush() noexcept;

  [[nodiscard]] WorkerStatus& status() const noexcept { return status_; }

 private:
  void add_line(const Client& client, const dns::Query& query, dns::Rcode rcode, Source source);

  WorkerStatus& status_;
  int log_;
  std::string lines_;
};

// The part of a reply's rcode that its header holds.
[[nodiscard]] inline dns::Rcode rcode_of(Bytes reply) noexcept {
  return static_cast<dns::Rcode>(reply[3] & dns::flag::kRcode);
}

// "AAAA" or "TYPE65280"; "NXDOMAIN" or "RCODE11".
[[nodiscard]] std::string type_name(dns::Type type);
[[nodiscard]] std::string rcode_name(dns::Rcode rcode);

}  // namespace larder::resolver
