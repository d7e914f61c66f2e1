#include "client/resolver/worker/query_log.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <climits>

#include "client/common/text/json_escape.hpp"
#include "client/common/text/mnemonics.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::resolver {
namespace {

std::string timestamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(now.tv_sec), now.tv_nsec / 1'000'000);
}

}  // namespace

void QueryLog::add_line(const Client& client, const dns::Query& query, dns::Rcode rcode, ReplySource source) {
  const bool readable = query.name_bytes != 0;
  const std::string line = fmt::format(
      R"({{"time":"{}","client":"{}","transport":"{}","name":"{}","type":"{}","rcode":"{}","source":"{}"}})"
      "\n",
      timestamp(), text::json_escaped(client.address.ip_text()), client.transport_name,
      readable ? text::json_escaped(dns::name_text(query.name())) : "", readable ? text::type_name(query.type) : "",
      text::rcode_name(rcode), kReplySourceNames[static_cast<std::size_t>(source)]);
  // A write of up to PIPE_BUF bytes to a pipe is atomic, so the lines of different workers never mix.
  if (lines_.size() + line.size() > PIPE_BUF) flush();
  lines_ += line;
}

void QueryLog::flush() noexcept {
  if (lines_.empty()) return;
  if (::write(fd_, lines_.data(), lines_.size()) < 0) drops_.add(std::ranges::count(lines_, '\n'));
  lines_.clear();
}

}  // namespace larder::resolver
