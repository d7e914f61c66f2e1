#include <iostream>
#include <thread>

#include "bench/programs/datagrams.hpp"
#include "bench/programs/network.hpp"
#include "bench/programs/responder.hpp"

namespace larder::bench {

void serve_upstream(std::uint16_t port, Shape shape) {
  static Responder responder(shape);
  std::thread([socket = udp_socket(port, ::bind)] {
    DatagramBatch datagrams(DatagramBatch::Peers::many);
    while (true) {
      const std::size_t count = datagrams.receive(socket);
      for (std::size_t i = 0; i < count; ++i) {
        datagrams.resize(i, responder.respond(datagrams.buffer(i), datagrams[i].size()));
      }
      datagrams.send(socket, count);
    }
  }).detach();
  for (std::string line; std::getline(std::cin, line);) responder.counts().print();
}

void serve_echo(std::uint16_t port) {
  const Fd socket = udp_socket(port, ::bind);
  DatagramBatch datagrams(DatagramBatch::Peers::many);
  while (true) datagrams.send(socket, datagrams.receive(socket));
}

}  // namespace larder::bench
