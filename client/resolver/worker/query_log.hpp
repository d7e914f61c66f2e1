#pragma once

#include <string>

#include "client/resolver/worker/listener.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// Writes one line of JSON for each reply.
class QueryLog {
 public:
  // With an `fd` of -1, nothing is logged. `drops` counts the lines that are lost.
  QueryLog(int fd, Counter& drops) noexcept : fd_(fd), drops_(drops) {}

  void add(const Client& client, const dns::Query& query, dns::Rcode rcode, ReplySource source) {
    if (fd_ >= 0) add_line(client, query, rcode, source);
  }
  // Writes the buffered lines. If the log cannot take them at once they are dropped, so that it never stalls DNS.
  void flush() noexcept;

 private:
  void add_line(const Client& client, const dns::Query& query, dns::Rcode rcode, ReplySource source);

  int fd_;
  Counter& drops_;
  std::string lines_;
};

}  // namespace larder::resolver
