#pragma once

#include <string>

#include "client/resolver/worker/listener.hpp"
#include "client/resolver/worker/reply_details.hpp"
#include "client/resolver/worker/setup.hpp"
#include "client/resolver/worker/status.hpp"

namespace larder::resolver {

// Makes one line of JSON for each reply that the settings ask for, and passes it to the supervisor's QueryLogWriter.
class QueryLog {
 public:
  // `fd` is a non-blocking pipe, or -1 to log nothing. `drops` counts the lines that are lost.
  QueryLog(int fd, const Setup& setup, Counter& drops) noexcept
      : fd_(fd), filter_(setup.config.query_log_filter), lists_(setup.block_list), drops_(drops) {}

  [[nodiscard]] bool is_on() const noexcept { return fd_ >= 0; }
  // Requires is_on().
  void add(const Client& client, const dns::Query& query, Bytes reply, dns::Rcode rcode, ReplySource source,
           const ReplyDetails& details);
  // Sends the buffered lines. If the pipe is full they are dropped, so that the log never stalls DNS.
  void flush() noexcept;

 private:
  [[nodiscard]] bool wants(dns::Rcode rcode, ReplySource source, Microseconds wait) const noexcept;

  int fd_;
  const QueryLogFilter& filter_;
  const BlockList& lists_;
  Counter& drops_;
  std::string lines_;
};

}  // namespace larder::resolver
