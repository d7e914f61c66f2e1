#include "tests/client/lib/dns/test_cache.hpp"
#include "tests/support/reply_writers.hpp"

namespace larder::test {
namespace {

// A response as the cache stores it, and a query for it.
class StoredResponse {
 public:
  explicit StoredResponse(const Message& response, const std::string& flags = "rd", std::uint16_t udp_bytes = 1232) {
    static dns::Encoder encoder;
    const dns::Encoded& encoded =
        encoder.encode(response_of(response), dns::DnssecLevel::dnssec, {.keep_unrelated = true}, kBootTime);
    REQUIRE(encoded.has_answer());
    answer_ = encoded.answer();
    REQUIRE(answer_.plain_count == 0);
    records.assign(answer_.records.begin(), answer_.records.end());
    const Message asked{.question = response.question, .flags = flags, .udp_bytes = udp_bytes};
    REQUIRE(dns::parse_query(query_of(asked), query) == dns::Rcode::noerror);
  }

  UsualReply compare(std::size_t room = 1232, const dns::ReplyOptions& options = {.rotation = 0xb0000000}) {
    answer_.records = records;
    return compare_writers(query, answer_, kBootTime + 7, options, room);
  }

  dns::Query query;
  Wire records;

 private:
  dns::Answer answer_;
};

std::string name_with_labels(int count, const std::string& label) {
  std::string name;
  for (int i = 0; i < count; ++i) name += label + '.';
  return name;
}

std::vector<Message> usual_responses() {
  const std::string alias = "www.example.com. 86400 CNAME edge.cdn.example.net.";
  const std::string long_name = std::string(63, 'x') + '.' + std::string(40, 'y') + ".org.";
  const std::string reverse = name_with_labels(32, "f") + "ip6.arpa.";
  return {
      {"www.example.com. A",
       {alias, "edge.cdn.example.net. 9001 CNAME e1.example.net.", "e1.example.net. 20 A 192.0.2.1",
        "e1.example.net. 20 A 192.0.2.2", "e1.example.net. 20 A 192.0.2.3"}},
      {"WWW.example.com. AAAA", {alias, "edge.cdn.example.net. 60 AAAA ::1", "edge.cdn.example.net. 60 AAAA ::2"}},
      {"www.example.com. A", {"www.example.com. 300 CNAME " + long_name, long_name + " 300 A 192.0.2.1"}},
      {"www.example.com. TXT", {alias, "edge.cdn.example.net. 60 TXT " + std::string(130, 't')}},
      {"www.example.com. HTTPS", {"www.example.com. 300 HTTPS 1 . alpn=h2"}},
      {"www.example.com. AAAA", {}, {kSoa}},
      {.question = "nothing.example.com. A", .authority = {kSoa}, .rcode = 3},
      {.question = "nothing. A", .authority = {". 300 SOA a.root.net. admin.root.net. 1 2 3 4 300"}, .rcode = 3},
      {reverse + " PTR", {reverse + " 300 PTR host.ip6.arpa."}},
      {"example.com. MX",
       {"example.com. 300 MX 1 mx.example.com.", "example.com. 300 MX 2 mx.example.net."},
       {"example.com. 600 NS ns.example.org."},
       {"other.example.org. 300 A 192.0.2.1", "other.example.org. 300 A 192.0.2.2",
        "other.example.org. 300 SSHFP 1 1 00"}},
      {"www.example.com. A",
       {"www.example.com. 300 CNAME a.example.com.", signature("www.example.com.", "CNAME"),
        "a.example.com. 300 A 192.0.2.1", signature("a.example.com.", "A")},
       {"z.example.com. 200 NSEC zz.example.com. A", signature("z.example.com.", "NSEC"),
        "example.com. 200 NS z.example.com."},
       {"z.example.com. 300 A 192.0.2.53"},
       0,
       "ad do"},
  };
}

TEST_CASE("the usual answers take the short way to a reply, and get the same bytes as the long way") {
  for (const Message& response : usual_responses()) {
    CAPTURE(response.question);
    for (const char* flags : {"rd", "ad cd", "rd do"})
      CHECK(StoredResponse(response, flags).compare() == UsualReply::same);
    CHECK(StoredResponse(response, "rd", 0).compare() == UsualReply::same);
  }
}

TEST_CASE("with any one byte of an answer damaged, the short way gives up or agrees with the long way") {
  int agreed = 0;
  for (const Message& response : usual_responses()) {
    for (const char* flags : {"rd", "do"}) {
      StoredResponse stored(response, flags);
      for (std::size_t at = 0; at < stored.records.size(); ++at) {
        const std::uint8_t sound = stored.records[at];
        for (const int byte : {0, 0x3f, 0x40, 0x7f, 0x80, 0xff, sound + 1, sound - 1, sound ^ 7, sound ^ 8,
                               sound ^ 0x10, sound ^ 0x20, sound ^ 0x40, sound ^ 0x80}) {
          stored.records[at] = static_cast<std::uint8_t>(byte);
          const UsualReply outcome = stored.compare();
          if (outcome == UsualReply::wrong) FAIL(response.question, " with ", byte, " at ", at);
          agreed += outcome == UsualReply::same ? 1 : 0;
        }
        stored.records[at] = sound;
      }
      while (!stored.records.empty()) {
        stored.records.pop_back();
        REQUIRE(stored.compare() != UsualReply::wrong);
      }
    }
  }
  CHECK(agreed > 1000);
}

TEST_CASE("the short way stays within its buffer and the client's size, wherever they end") {
  // No record grows more as it is unpacked than one that is just two references.
  Message response{"a.b.c.d.e.f.g. MINFO"};
  for (int i = 0; i < 49; ++i) {
    const std::string name = "a.b.c.d.e.f.g.";
    response.answer.push_back(name + " 300 MINFO " + name.substr(i / 7 * 2) + ' ' + name.substr(i % 7 * 2));
  }
  StoredResponse stored(response);
  constexpr std::size_t kReplyBytes = 12 + 19 + 49 * 16 + 11;
  for (std::uint16_t size = dns::kClassicUdpBytes; size < 1000; ++size) {
    CAPTURE(size);
    const UsualReply fits = size >= kReplyBytes ? UsualReply::same : UsualReply::declined;
    REQUIRE(stored.compare(1232, {.max_udp_bytes = size}) == fits);
    REQUIRE(stored.compare(size) != UsualReply::wrong);
  }
  CHECK(stored.compare(1232, {dns::Transport::tcp, dns::kClassicUdpBytes}) == UsualReply::same);
}

TEST_CASE("the short way leaves rare answers to the long way") {
  const std::string first = name_with_labels(100, "a");
  const std::string second = name_with_labels(100, "b");
  for (const Message& response : {
           Message{". NS", {". 300 NS a.root.net."}},
           Message{.question = "a.example.com. A", .authority = {kSoa}, .rcode = 3, .options = {0, 15, 0, 2, 0, 17}},
           // The last owner is label 200, whose reference is wide.
           Message{first + " A",
                   {(first + " 300 CNAME ").append(second), second + " 300 CNAME c.", "c. 300 A 192.0.2.1"}},
       }) {
    CAPTURE(response.question);
    CHECK(StoredResponse(response).compare() == UsualReply::declined);
  }
}

TEST_CASE("a number or a name that is too long for the short way is never misread") {
  StoredResponse stored({"www.example.com. AAAA", {}, {kSoa}});
  const auto compare = [&](Wire records) {
    stored.records = std::move(records);
    return stored.compare();
  };
  // Each of these is one record of the asked name. Its type, its TTL or its length comes first.
  CHECK(compare({0x3f, 0x81, 0x81, 0x01, 1, 0}) == UsualReply::same);
  CHECK(compare({0x3f, 0x81, 0x81, 0x80, 1, 0}) == UsualReply::declined);
  CHECK(compare({0x28, 0xff, 0xff, 0x7f, 192, 0, 2, 1}) == UsualReply::declined);
  CHECK(compare({0x28, 0x80, 0x80, 0x80, 192, 0, 2, 1}) == UsualReply::declined);
  for (const std::size_t labels : {127, 128}) {
    Wire alias(1 + 2 * labels + 1, 1);
    alias.front() = 0x3a;
    alias.back() = 0;
    CHECK(compare(alias) == (labels == 127 ? UsualReply::same : UsualReply::declined));
  }
}

TEST_CASE("a hit behind an alias may overwrite its own query") {
  TestCache cache;
  const Lines chain = {"a. 300 CNAME b.", "b. 300 A 192.0.2.1"};
  cache.store({"a. A", chain});
  Wire buffer = query_of({"a. A"});
  dns::Lookup lookup{.out_holds_query = true};
  REQUIRE(dns::parse_query(buffer, lookup.query) == dns::Rcode::noerror);
  buffer.resize(dns::kClassicUdpBytes);
  lookup.out = buffer;
  cache.answers().answer(lookup);
  CHECK(parse(Bytes(buffer).first(lookup.reply_bytes)).answer == chain);
}

}  // namespace
}  // namespace larder::test
