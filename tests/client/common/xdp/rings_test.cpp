#include "client/common/xdp/rings.hpp"

#include <doctest/doctest.h>

#include <set>

#include "client/common/xdp/interface.hpp"

namespace larder::xdp {
namespace {

constexpr std::uint32_t kFrames = 16;
constexpr std::uint64_t kHeadroom = 256;

// Holds a queue in ordinary memory, and plays the kernel's part.
struct FakeQueue {
  template <typename Slot>
  struct Storage {
    Ring<Slot> ring() { return {&producer, &consumer, slots.data()}; }
    void push(const Slot& slot) { slots[producer++ % kFrames] = slot; }
    Slot pop() { return slots[consumer++ % kFrames]; }
    [[nodiscard]] std::uint32_t size() const { return producer - consumer; }

    std::uint32_t producer = 0;
    std::uint32_t consumer = 0;
    std::array<Slot, kFrames> slots{};
  };

  FakeQueue() { rings().fill(); }
  Rings rings() { return Rings({receive.ring(), transmit.ring(), completion.ring(), fill.ring(), memory, &record}); }
  void arrive(int count) {
    for (; count > 0; --count, ++record.redirected)
      receive.push({fill.pop() / kFrameBytes * kFrameBytes + kHeadroom, 60});
  }
  int send() {
    int count = 0;
    for (; transmit.size() != 0; ++count) completion.push(transmit.pop().addr);
    return count;
  }
  // Replies to every other frame of a batch of four.
  void serve() {
    std::array<Rings::Frame, 4> room{};
    const std::span<Rings::Frame> frames = rings().take(room);
    for (std::size_t i = 0; i < frames.size(); i += 2) frames[i].reply_size = 100;
    rings().finish(frames);
  }
  bool has_each_frame_once() {
    for (; receive.size() != 0 || send() != 0 || completion.size() != 0;) serve();
    std::set<std::uint64_t> frames;
    for (std::uint32_t i = fill.consumer; i != fill.producer; ++i) frames.insert(fill.slots[i % kFrames] / kFrameBytes);
    return fill.size() == kFrames && frames.size() == kFrames;
  }

  XdpQueue record{};
  Storage<xdp_desc> receive;
  Storage<xdp_desc> transmit;
  Storage<__u64> completion;
  Storage<__u64> fill;
  std::vector<std::uint8_t> memory = std::vector<std::uint8_t>(kFrames * kFrameBytes);
};

TEST_CASE_FIXTURE(FakeQueue, "a worker that dies within a batch costs that batch, and no frame") {
  arrive(7);
  std::array<Rings::Frame, 4> room{};
  REQUIRE(rings().take(room).size() == 4);
  rings().recover();
  CHECK(receive.size() == 3);
  CHECK(send() == 0);
  CHECK(has_each_frame_once());
}

TEST_CASE("a worker that dies while it publishes a batch costs nothing, whichever indexes it has moved") {
  for (unsigned published = 0; published < 16; ++published) {
    CAPTURE(published);
    FakeQueue queue;
    queue.arrive(9);
    queue.serve();
    queue.send();
    const std::array indexes{&queue.receive.consumer, &queue.transmit.producer, &queue.completion.consumer,
                             &queue.fill.producer};
    const std::array before{*indexes[0], *indexes[1], *indexes[2], *indexes[3]};
    queue.serve();
    for (std::size_t i = 0; i < indexes.size(); ++i) {
      REQUIRE(*indexes[i] != before[i]);
      if ((published >> i & 1) == 0) *indexes[i] = before[i];
    }
    queue.record.is_committed = 1;
    queue.rings().recover();
    CHECK(queue.send() == 2);
    CHECK(queue.receive.size() == 1);
    CHECK(queue.has_each_frame_once());
  }
}

TEST_CASE_FIXTURE(FakeQueue, "the program may redirect a quarter of the frames, less those that wait") {
  const auto allowance = [&] { return record.allowed - record.redirected; };
  record.redirected = UINT32_MAX - 1;
  rings().allow_more();
  CHECK(allowance() == 4);
  arrive(3);
  rings().allow_more();
  CHECK(allowance() == 1);
  serve();
  rings().allow_more();
  CHECK(allowance() == 2);
  rings().allow_none();
  CHECK(allowance() == 0);
}

}  // namespace
}  // namespace larder::xdp
