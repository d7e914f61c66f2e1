#include "client/cachedb/session.hpp"

#include <algorithm>
#include <charconv>

#include "client/cachedb/resp.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::cachedb {
namespace {

// Unbound sets this key as it starts, to see whether the server takes an expiry. It never reads it.
constexpr std::string_view kProbeKey = "__UNBOUND_REDIS_CHECK__";

bool is_keyword(std::string_view word, std::string_view lower_case) noexcept {
  return std::ranges::equal(text_bytes(word), text_bytes(lower_case), {}, dns::lower);
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) noexcept {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::size_t Session::run(std::string_view input, std::string& out) {
  std::size_t used = 0;
  while (used < input.size() && !ended_ && out.size() < kOutputPauseBytes) {
    const Request request = parse_request(input.substr(used));
    if (request.status == Request::Status::partial) break;
    if (request.status == Request::Status::refused) {
      reply_error(out, request.fault);
      ended_ = true;
      break;
    }
    execute(request.words[0], Words(request.words).subspan(1, request.word_count - 1), out);
    used += request.bytes;
  }
  return used;
}

void Session::execute(std::string_view name, Words arguments, std::string& out) {
  struct Command {
    std::string_view name;
    std::size_t least_arguments;
    std::size_t most_arguments;
    void (Session::*run)(Words, std::string&);
  };
  static constexpr std::array<Command, 8> kCommands = {{
      {"get", 1, 1, &Session::get},
      {"set", 2, kMaxWords, &Session::set},
      {"setex", 3, 3, &Session::setex},
      {"expire", 2, 2, &Session::expire},
      {"select", 1, 1, &Session::select},
      {"auth", 1, 2, &Session::auth},
      {"ping", 0, 1, &Session::ping},
      {"quit", 0, 0, &Session::quit},
  }};
  const auto* command = std::ranges::find_if(kCommands, [&](const Command& one) { return is_keyword(name, one.name); });
  if (command == kCommands.end()) {
    reply_error(out, "unknown command '" + std::string(name.substr(0, 32)) + "'; this server is for Unbound's cachedb");
  } else if (arguments.size() < command->least_arguments || arguments.size() > command->most_arguments) {
    reply_error(out, "wrong number of arguments for '" + std::string(command->name) + "' command");
  } else {
    (this->*command->run)(arguments, out);
  }
}

void Session::store(std::string_view key, std::string_view value, std::optional<std::string_view> seconds,
                    std::string& out) {
  const auto keep_for = seconds ? parse_number<Seconds>(*seconds) : std::nullopt;
  if (seconds && !keep_for) return reply_error(out, "invalid expire time; give a whole number of seconds");
  if (key == kProbeKey) return reply_status(out, "OK");

  const auto parsed = dns::UnboundKey::parse(key, database_);
  if (!parsed) return reply_error(out, "the key is not one of Unbound's: 64 upper-case hexadecimal digits");
  if (keep_for == 0U) {
    store_.erase(*parsed);
  } else if (!store_.set(*parsed, text_bytes(value), keep_for, id_)) {
    return reply_error(out, "the value is not one of Unbound's: a DNS response, then two 64-bit times");
  }
  reply_status(out, "OK");
}

void Session::get(Words arguments, std::string& out) {
  const auto key = dns::UnboundKey::parse(arguments[0], database_);
  const Bytes value = key ? store_.get(*key, id_) : Bytes();
  if (value.empty()) return reply_nil(out);
  reply_string(out, as_text(value));
}

void Session::set(Words arguments, std::string& out) {
  if (arguments.size() == 2) return store(arguments[0], arguments[1], std::nullopt, out);
  if (arguments.size() != 4 || !is_keyword(arguments[2], "ex")) {
    return reply_error(out, "syntax error; the only option of SET here is EX seconds");
  }
  store(arguments[0], arguments[1], arguments[3], out);
}

void Session::setex(Words arguments, std::string& out) { store(arguments[0], arguments[2], arguments[1], out); }

void Session::expire(Words arguments, std::string& out) {
  if (arguments[1] != "0") return reply_error(out, "EXPIRE here only removes; give 0 seconds, or use SET with EX");
  const auto key = dns::UnboundKey::parse(arguments[0], database_);
  reply_integer(out, key && store_.erase(*key) ? 1 : 0);
}

void Session::select(Words arguments, std::string& out) {
  const auto database = parse_number<std::uint8_t>(arguments[0]);
  if (!database) return reply_error(out, "DB index is out of range; choose one from 0 to 255");
  database_ = *database;
  reply_status(out, "OK");
}

// Any password will do, so that a configuration written for Redis works. Whoever can reach the socket is trusted.
void Session::auth(Words /*arguments*/, std::string& out) { reply_status(out, "OK"); }

void Session::ping(Words arguments, std::string& out) {
  if (arguments.empty()) return reply_status(out, "PONG");
  reply_string(out, arguments[0]);
}

void Session::quit(Words /*arguments*/, std::string& out) {
  reply_status(out, "OK");
  ended_ = true;
}

}  // namespace larder::cachedb
