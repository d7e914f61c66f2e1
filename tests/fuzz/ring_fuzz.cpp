// Fuzzes what a client hands the server: a control packet, and a ring that it fills properly, then scribbles on.
#include <set>

#include "arena/control.hpp"
#include "fuzz/fuzz.hpp"
#include "server/ring_reader.hpp"

namespace larder::server {
namespace {

using arena::MessageHeader;
using arena::MessageKind;
using fuzz::insist;

void check_packet(Bytes packet) {
  if (const auto request = arena::decode_request(packet)) {
    insist(encode(*request) == as_text(packet), "there is one way to write a request");
  }
  if (const auto reply = arena::decode_reply(packet)) {
    insist(arena::decode_reply(text_bytes(encode(*reply)))->body == reply->body, "a reply reads back");
  }
}

class RingTrial {
 public:
  RingTrial(const arena::Ring& ring, int fd, fuzz::Script& script) : ring_(ring), script_(script) {
    // Start just before the end of the ring, where the 32-bit positions wrap too.
    head_ = start_ = 0U - 16U * script.byte();
    std::memset(static_cast<void*>(&ring.control()), 0, arena::kRingBytes);
    ring.control().head = ring.control().tail = head_;
    reader_.emplace(fd);
  }

  void run() {
    while (!script_.done() && head_ - start_ < arena::kRingDataBytes / 2) {
      switch (script_.byte() % 8) {
        case 0: publish({MessageKind::hit, script_.byte(), 1, script_.number<std::uint32_t>(), 0}); break;
        case 1: send(script_.byte()); break;
        case 2: send(script_.number<std::uint16_t>() * 3 / 2); break;
        case 3: send_sealed_noise(script_.piece()); break;
        case 4: scribble(ring_.at(head_ - 1 - script_.byte())); break;
        case 5: scribble(reinterpret_cast<std::uint8_t*>(&ring_.control()) + script_.byte() % 5 * 128); break;
        case 6: scribble(reinterpret_cast<std::uint8_t*>(&ring_.control()) + script_.byte()); break;
        default: drain(); break;
      }
    }
    drain();
    insist(scribbled_ || (!rejected_ && received_ == sent_count_), "a sound ring delivers each message once");
  }

 private:
  void publish(const MessageHeader& header) {
    store_unaligned(ring_.at(head_), header);
    ring_.control().head = head_ += header.size();
  }

  // Returns where the entry goes.
  std::uint8_t* make_room(std::size_t entry_bytes) {
    if (const std::uint32_t left = arena::Ring::bytes_to_end(head_); arena::message_size(entry_bytes) > left) {
      publish({MessageKind::skip, 0, static_cast<std::uint16_t>(left / sizeof(MessageHeader)), 0, 0});
    }
    return ring_.at(head_) + sizeof(MessageHeader);
  }

  void seal(std::uint64_t digest, std::size_t entry_bytes) {
    const auto kind = static_cast<MessageKind>(static_cast<unsigned>(MessageKind::insert) + digest % 3);
    const auto units = static_cast<std::uint16_t>(arena::message_size(entry_bytes) / sizeof(MessageHeader));
    sent_.insert(digest);
    ++sent_count_;
    publish({kind, 0, units, 7, arena::message_checksum(digest, kind, 7, head_)});
  }

  void send(std::size_t value_bytes) {
    const std::vector<std::uint8_t> value(value_bytes, 'v');
    const arena::EntryFields fields{script_.piece(), value, kBootTime};
    if (fields.within_limits()) seal(arena::write_entry(fields, make_room(entry_size(fields))), entry_size(fields));
  }

  // Writes any bytes as an entry, and makes both checksums right.
  void send_sealed_noise(Bytes noise) {
    scribbled_ = true;
    std::uint8_t* to = make_room(noise.size() + arena::kLongHeaderBytes);
    copy_bytes(to, noise);
    const std::optional<arena::Entry> entry = arena::Entry::within({to, noise.size()});
    const std::uint64_t digest = entry ? entry->digest() : 0;
    store_unaligned(to, load_unaligned<std::uint64_t>(to) << 14 >> 14 | digest >> 50 << 50);
    seal(digest, noise.size());
  }

  void scribble(std::uint8_t* at) {
    scribbled_ = true;
    *at = script_.byte();
  }

  void drain() {
    static Batch batch;
    while (!rejected_ && reader_->queued_bytes() != 0) {
      const std::uint32_t before = reader_->tail();
      rejected_ = !reader_->read(batch);
      insist(rejected_ || reader_->tail() != before, "each turn makes progress");
      insist(reader_->tail() - before <= arena::kMaxMessageSize, "a turn is bounded");
      for (const Message& message : batch.messages) {
        if (message.kind == MessageKind::hit) continue;
        const arena::Entry entry(message.entry);
        insist(entry.fields().within_limits() && sent_.contains(entry.digest()), "only what was sent arrives");
        ++received_;
      }
      reader_->acknowledge();
    }
    for (const std::uint64_t gain : reader_->collect()) insist(gain >> 40 == 0, "noise does not swamp the counters");
  }

  const arena::Ring& ring_;
  fuzz::Script& script_;
  std::optional<RingReader> reader_;
  std::uint32_t start_ = 0;
  std::uint32_t head_ = 0;
  std::set<std::uint64_t> sent_;
  std::size_t sent_count_ = 0;
  std::size_t received_ = 0;
  bool scribbled_ = false;
  bool rejected_ = false;
};

void check_client(Bytes input) {
  static const Fd fd = arena::Ring::create();
  static const arena::Ring ring(fd.get());
  check_packet(input);
  fuzz::Script script(input);
  RingTrial(ring, fd.get(), script).run();
}

}  // namespace
}  // namespace larder::server

LARDER_FUZZ_TARGET(larder::server::check_client)
