// Fuzzes both ends of DNS over HTTPS. The first byte chooses the end, and the rest is what its peer sends.
#include "client/lib/dns/wire.hpp"
#include "client/resolver/listeners/https_session.hpp"
#include "client/resolver/sources/https_client.hpp"
#include "fuzz/fuzz.hpp"

namespace larder::resolver {
namespace {

using fuzz::insist;

// Replies at once to a query with an even ID, and later to the others.
struct EchoConnection final : Session::Connection {
  bool ask(Bytes message, std::int32_t stream) override {
    insist(message.size() <= HttpsSession::kMaxQueryBytes, "a query keeps to its limit");
    if (message.size() < dns::kHeaderBytes) return false;
    message[1] % 2 == 0 ? session.add_reply(stream, message) : deferred.push_back(stream);
    if (message[0] % 2 != 0) session.flush();  // A connection does this when many replies have piled up.
    return true;
  }
  [[nodiscard]] bool congested() const noexcept override { return false; }
  [[nodiscard]] std::vector<std::uint8_t>& output() noexcept override { return sent; }
  void end_record() override {}
  void count_bad_request() noexcept override {}

  std::vector<std::uint8_t> sent;
  std::vector<std::int32_t> deferred;
  HttpsSession session{*this};
};

void check_server(fuzz::Script& script, std::size_t piece_bytes) {
  EchoConnection connection;
  HttpsSession& session = connection.session;
  session.receive(text_bytes(NGHTTP2_CLIENT_MAGIC));
  while (!script.done() && !session.has_ended()) {
    const Bytes piece = script.bytes(piece_bytes);
    insist(session.receive(piece) == piece.size(), "all input is consumed");
    session.flush();
    insist(session.held_bytes() <= HttpsSession::kMaxStreams * HttpsSession::kMaxQueryBytes, "memory is bounded");
  }
  session.announce_end();
  const std::array<std::uint8_t, dns::kHeaderBytes> reply{};
  for (const std::int32_t stream : connection.deferred) session.add_reply(stream, reply);
  session.end();
  session.flush();
  insist(session.has_ended(), "a session can always be ended");
}

void check_client(fuzz::Script& script, std::size_t piece_bytes) {
  static const net::Endpoint endpoint = net::Endpoint::parse("https://192.0.2.53#dns.example");
  HttpsClient client(endpoint);
  std::array<bool, 3> is_open{true, true, true};
  for (std::size_t id = 0; id < is_open.size(); ++id)
    client.ask(std::array<std::uint8_t, dns::kHeaderBytes>{0, static_cast<std::uint8_t>(id)});
  while (!script.done() && !client.failure()) {
    while (!client.next_output().empty()) {
    }
    client.receive(script.bytes(piece_bytes));
    for (const auto& [kind, id, message] : client.take_outcomes()) {
      insist(id < is_open.size() && std::exchange(is_open[id], false), "a query has one outcome");
      if (kind == HttpsClient::Outcome::Kind::unprocessed) continue;
      insist(message.size() >= dns::kHeaderBytes && message.size() <= dns::kMaxMessageBytes, "a response is a message");
      insist(dns::read16(message.data()) == id, "a response has its query's ID");
    }
  }
}

void check_https(Bytes input) {
  fuzz::Script script(input);
  const std::uint8_t choice = script.byte();
  (choice % 2 == 0 ? check_server : check_client)(script, 1 + choice / 2 * 8);
}

}  // namespace
}  // namespace larder::resolver

LARDER_FUZZ_TARGET(larder::resolver::check_https)
