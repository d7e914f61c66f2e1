#include "client/resolver/worker/query_log.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <climits>

#include "client/common/text/json_escape.hpp"
#include "client/common/text/mnemonics.hpp"
#include "client/lib/dns/name.hpp"
#include "client/resolver/extended_errors.hpp"
#include "client/resolver/message_records.hpp"

namespace larder::resolver {
namespace {

// With two names of the greatest length, a line then still fits in PIPE_BUF.
constexpr std::size_t kMaxTextBytes = 300;

std::string timestamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(now.tv_sec), now.tv_nsec / 1'000'000);
}

void append_text(std::string& line, std::string_view key, std::string_view text) {
  std::string escaped = text::json_escaped(text = text.substr(0, kMaxTextBytes));
  while (escaped.size() > kMaxTextBytes) escaped = text::json_escaped(text = text.substr(0, text.size() * 3 / 4));
  line += fmt::format(R"(,"{}":"{}")", key, escaped);
}

std::optional<dns::ExtendedError> error_of(Bytes reply, ReplySource source, const ReplyDetails& details) {
  if (details.error) return details.error;
  if (source == ReplySource::stale) return dns::ExtendedError{ede::kStaleAnswer};
  const std::optional<RecordPlace> opt = find_opt(reply);
  return opt ? first_error(reply.subspan(opt->data, opt->end - opt->data)) : std::nullopt;
}

void append_block(std::string& line, const BlockList& lists, const dns::Query& query, Bytes blocked_name) {
  const BlockList::Cause cause = lists.explain(LowerName(blocked_name));
  append_text(line, "list", cause.list);
  append_text(line, "rule", cause.rule);
  if (!dns::same_name(blocked_name, query.name()))
    line += fmt::format(R"(,"alias_target":"{}")", text::json_escaped(dns::name_text(blocked_name)));
}

}  // namespace

bool QueryLog::wants(dns::Rcode rcode, ReplySource source, Microseconds wait) const noexcept {
  if (!filter_.failed && !filter_.blocked && !filter_.slow) return true;
  return (filter_.failed && rcode != dns::Rcode::noerror && rcode != dns::Rcode::nxdomain) ||
         (filter_.blocked && source == ReplySource::blocked) || (filter_.slow && wait >= filter_.slow_wait);
}

void QueryLog::add(const Client& client, const dns::Query& query, Bytes reply, dns::Rcode rcode, ReplySource source,
                   const ReplyDetails& details) {
  if (!wants(rcode, source, details.wait)) return;
  const bool readable = query.name_bytes != 0;
  std::string line = fmt::format(
      R"({{"time":"{}","client":"{}","transport":"{}","name":"{}","type":"{}","rcode":"{}","source":"{}")"
      R"(,"duration_ms":{})",
      timestamp(), text::json_escaped(client.address.ip_text()), client.transport_name,
      readable ? text::json_escaped(dns::name_text(query.name())) : "", readable ? text::type_name(query.type) : "",
      text::rcode_name(rcode), kReplySourceNames[static_cast<std::size_t>(source)],
      static_cast<double>(details.wait.count()) / 1000);
  if (details.upstream != nullptr) append_text(line, "upstream", details.upstream->text);
  if (const std::optional<dns::ExtendedError> error = error_of(reply, source, details)) {
    line += fmt::format(R"(,"ede":{})", error->code);
    if (!error->text.empty()) append_text(line, "ede_text", error->text);
  }
  if (!details.blocked_name.empty()) append_block(line, lists_, query, details.blocked_name);
  line += "}\n";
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
