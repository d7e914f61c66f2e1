// Makes the library call that each line of stdin names, and prints its result as one line. Messages are in hexadecimal.
// It must compile against the headers of every release, so it uses only what the first one has.
#include <chrono>
#include <cstdio>
#include <iostream>
#include <larder/larder.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace {

using Message = std::vector<std::uint8_t>;

Message from_hex(const std::string& text) {
  Message message;
  for (std::size_t i = 0; i < text.size(); i += 2) {
    message.push_back(static_cast<std::uint8_t>(std::stoi(text.substr(i, 2), nullptr, 16)));
  }
  return message;
}

void print_status(larder::Status status) { std::printf("%d ", static_cast<int>(status)); }

void print_lookup(const larder::Lookup& lookup) {
  print_status(lookup.status());
  for (const std::uint8_t byte : lookup.reply()) std::printf("%02x", byte);
  std::printf(",");
}

void answer_batch(larder::Cache& cache, std::istream& words) {
  std::vector<Message> queries;
  for (std::string word; words >> word;) queries.push_back(from_hex(word));
  std::vector<Message> rooms(queries.size(), Message(LARDER_MIN_REPLY_SIZE));
  std::vector<larder::Lookup> lookups(queries.size());
  for (std::size_t i = 0; i < queries.size(); ++i) lookups[i] = {queries[i], larder::Transport::udp, rooms[i]};
  std::printf("%zu,", cache.answer(lookups));
  for (const larder::Lookup& lookup : lookups) print_lookup(lookup);
}

}  // namespace

int main() {
  larder::Cache cache;
  larder::Ticket ticket = larder::Ticket::none;
  Message room(LARDER_MAX_REPLY_SIZE);
  for (std::string line; std::getline(std::cin, line); std::printf("\n")) {
    std::istringstream words(line);
    std::string call;
    std::string argument;
    words >> call;
    if (call != "batch") words >> argument;

    if (call == "udp" || call == "tcp") {
      const Message query = from_hex(argument);
      const auto lookup = cache.answer(query, call == "udp" ? larder::Transport::udp : larder::Transport::tcp, room);
      ticket = lookup.ticket();
      print_lookup(lookup);
    } else if (call == "batch") {
      answer_batch(cache, words);
    } else if (call == "store" || call == "store_without_ticket") {
      print_status(cache.store(call == "store" ? ticket : larder::Ticket::none, from_hex(argument)));
      cache.settle();
      print_status(cache.flush(std::chrono::minutes(2)));
    } else if (call == "tag") {
      cache.set_tag(argument);
    } else if (call == "option") {
      std::uint32_t value = 0;
      words >> value;
      cache.set_option(static_cast<larder::Option>(std::stoi(argument)), value);
    } else if (call == "maintain") {
      std::cout << cache.maintain();
    } else if (call == "texts") {
      std::cout << larder::version() << ' ' << larder::to_text(larder::Status::miss);
    } else {
      return 2;
    }
  }
}
