#include <atomic>
#include <iostream>
#include <thread>

#include "bench/programs/datagrams.hpp"
#include "bench/programs/figures.hpp"
#include "bench/programs/network.hpp"
#include "client/lib/dns/wire.hpp"

namespace larder::bench {
namespace {

struct UpstreamCounts {
  std::atomic<std::uint64_t> regular;
  std::atomic<std::uint64_t> one_time;
  std::atomic<std::uint64_t> foreign;  // These are for other names, such as health checks. They get no records.
};

// Turns the query in `message` into its response, and returns the response's size.
std::size_t respond(Shape shape, std::uint8_t* message, std::size_t size, UpstreamCounts& counts) noexcept {
  std::size_t root = dns::kHeaderBytes;
  while (root < size && message[root] != 0) root += 1 + message[root];
  const std::size_t question_end = root + 5;
  if (question_end > size) return 0;
  const bool has_edns = size >= question_end + kOptBytes;
  const std::uint32_t edns_flags = has_edns ? dns::read32(message + question_end + 5) & dns::kDnssecOk : 0;
  std::uint16_t flags = dns::read16(message + 2) & (dns::flag::kRecursionDesired | dns::flag::kCheckingDisabled);

  const auto entry = entry_named({message + dns::kHeaderBytes, message + root + 1});
  std::array<std::uint8_t, kResponseRoom> response;
  const std::size_t opt = write_response(shape, entry.value_or(0), response.data()) - kOptBytes;
  bool has_answer = entry && dns::read16(&response[root + 1]) == dns::read16(message + root + 1);
  ++(!has_answer ? counts.foreign : entry >= kFirstOneTimeEntry ? counts.one_time : counts.regular);
  if (has_answer && !has_edns && opt > dns::kClassicUdpBytes) {
    has_answer = false;
    flags |= dns::flag::kTruncated;
  }

  dns::write16(message + 2, flags | dns::flag::kResponse | dns::flag::kRecursionAvailable);
  dns::write16(message + 6, has_answer ? dns::read16(&response[6]) : 0);
  dns::write32(message + 8, has_edns ? 1 : 0);
  std::uint8_t* end = message + question_end;
  if (has_answer) end = copy_bytes(end, {&response[question_end], &response[opt]});
  dns::write32(&response[opt + 5], edns_flags);
  if (has_edns) end = copy_bytes(end, {&response[opt], kOptBytes});
  return end - message;
}

}  // namespace

void serve_upstream(std::uint16_t port, Shape shape) {
  static UpstreamCounts counts;
  std::thread([shape, socket = loopback_socket(port, ::bind)] {
    DatagramBatch datagrams(DatagramBatch::Peers::many);
    while (true) {
      const std::size_t count = datagrams.receive(socket);
      for (std::size_t i = 0; i < count; ++i) {
        datagrams.resize(i, respond(shape, datagrams.buffer(i), datagrams[i].size(), counts));
      }
      datagrams.send(socket, count);
    }
  }).detach();
  for (std::string line; std::getline(std::cin, line);) {
    Figures()
        .add("regular", counts.regular.load())
        .add("one_time", counts.one_time.load())
        .add("foreign", counts.foreign.load())
        .print();
  }
}

void serve_echo(std::uint16_t port) {
  const Fd socket = loopback_socket(port, ::bind);
  DatagramBatch datagrams(DatagramBatch::Peers::many);
  while (true) datagrams.send(socket, datagrams.receive(socket));
}

}  // namespace larder::bench
