#pragma once

#include <doctest/doctest.h>

#include "client/lib/answers/answer_cache.hpp"
#include "tests/support/larderd.hpp"
#include "tests/support/messages.hpp"

namespace doctest {
template <>
struct StringMaker<larder::test::Lines> {
  static String convert(const larder::test::Lines& lines) {
    std::string text;
    for (const std::string& line : lines) text += "\n  " + line;
    return text.c_str();
  }
};
}  // namespace doctest

namespace larder::test {

inline const std::string kSoa = "example.com. 300 SOA ns.example.com. admin.example.com. 1 7200 900 86400 300";

inline std::string signature(const std::string& owner, const std::string& type) {
  return owner + " 300 RRSIG " + type + " 13 3 300 20300101000000 20200101000000 1 example.com. AAAA";
}

// The library over a real server, with the time counted in seconds from the test's start.
class TestCache {
 public:
  explicit TestCache(dns::Settings settings = {}) : answers_(server_.directory(), std::move(settings)) {}

  dns::Cacheability store(Bytes response, Seconds at = 0) { return applied(answers_.store(response, start_ + at)); }
  dns::Cacheability store(const Message& response, Seconds at = 0) { return store(response_of(response), at); }
  dns::Cacheability store(const dns::Ticket& ticket, const Message& response, Seconds at = 0) {
    return applied(answers_.store(ticket, response_of(response), start_ + at));
  }

  // Empty for a miss.
  Wire ask_wire(const Message& query, Seconds at = 0, dns::Transport transport = dns::Transport::udp,
                bool stale = false) {
    Wire out(dns::kMaxMessageBytes);
    REQUIRE(dns::parse_query(query_of(query), lookup.query) == dns::Rcode::noerror);
    lookup.transport = transport;
    lookup.subnet = lookup.query.subnet;
    lookup.out = out;
    if (stale) {
      answers_.answer_stale(lookup, start_ + at);
    } else {
      answers_.answer({&lookup, 1}, start_ + at);
    }
    out.resize(lookup.reply_bytes);
    return out;
  }
  Message ask(const Message& query, Seconds at = 0, dns::Transport transport = dns::Transport::udp,
              bool stale = false) {
    const Wire reply = ask_wire(query, at, transport, stale);
    return reply.empty() ? Message{"miss", {"miss"}} : parse(reply);
  }
  Message ask_stale(const Message& query, Seconds at) { return ask(query, at, dns::Transport::udp, true); }

  dns::AnswerCache& answers() { return answers_; }
  Larderd& server() { return server_; }

  dns::Lookup lookup;

 private:
  dns::Cacheability applied(const dns::Stored& stored) {
    REQUIRE(answers_.handle().flush(kTimeout));
    return stored.encoded.cacheability;
  }

  Larderd server_;
  dns::AnswerCache answers_;
  // Ahead of the server's clock, so that it takes nothing for expired however slowly the test runs.
  Time start_ = current_time() + 1000;
};

inline const Lines kMiss = {"miss"};

}  // namespace larder::test
