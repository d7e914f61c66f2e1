#pragma once

#include <string>

#include "client/resolver/worker/listener.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// Makes one line of JSON for each reply, and passes it to the supervisor's QueryLogWriter.
class QueryLog {
 public:
  // `fd` is a non-blocking pipe, or -1 to log nothing. `drops` counts the lines that are lost.
  QueryLog(int fd, Counter& drops) noexcept : fd_(fd), drops_(drops) {}

  void add(const Client& client, const dns::Query& query, dns::Rcode rcode, ReplySource source) {
    if (fd_ >= 0) add_line(client, query, rcode, source);
  }
  // Sends the buffered lines. If the pipe is full they are dropped, so that the log never stalls DNS.
  void flush() noexcept;

 private:
  void add_line(const Client& client, const dns::Query& query, dns::Rcode rcode, ReplySource source);

  int fd_;
  Counter& drops_;
  std::string lines_;
};

}  // namespace larder::resolver
