#include "client/common/xdp/attachment.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <thread>

#include "arena/support/base/error.hpp"
#include "arena/support/base/madvise.hpp"

namespace larder::xdp {
namespace {

constexpr int kSendBufferBytes = 4 * kMiB;
constexpr std::size_t kHugePageBytes = 2 * kMiB;

// The kernel takes a moment to free the queues and the locked memory of a process that has just ended.
template <typename Attempt>
bool succeeds_soon(const Attempt& attempt) {
  for (int tries_left = 100; !attempt(); --tries_left) {
    if ((errno != EBUSY && errno != ENOBUFS) || tries_left == 0) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

template <typename Value>
bool set_option(const Fd& socket, int level, int name, const Value& value) noexcept {
  return ::setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

template <typename Value>
Value get_option(const Fd& socket, int name) noexcept {
  Value value{};
  socklen_t size = sizeof value;
  ::getsockopt(socket.get(), SOL_XDP, name, &value, &size);
  return value;
}

XdpDestination destination_of(const program::Address& address, std::uint16_t port) noexcept {
  XdpDestination destination{{0, 0, htonl(0xffff)}, htons(port)};
  std::memcpy(&destination.ip[address.is_v6() ? 0 : 3], address.ip().data(), address.ip().size());
  return destination;
}

}  // namespace

// In copy mode, each call sends a limited number, and a frame that the device drops ends the call too.
void Attachment::Queue::send() const noexcept {
  for (int calls_left = 16; calls_left > 0 && rings.has_unsent(); --calls_left) {
    if (::send(socket.get(), nullptr, 0, MSG_DONTWAIT) >= 0 || (errno != EAGAIN && errno != EBUSY)) return;
  }
}

Attachment::Attachment(std::string interface, std::vector<program::Address> listen, const Inherit& inherit)
    : interface_(std::move(interface)), listen_(std::move(listen)) {
  check_built_in();
  const Interface inspected = Interface::inspect(interface_);
  index_ = inspected.index;
  if (!adopt(inherit)) attach(inspected);
}

std::string Attachment::name_of(std::string_view part, std::size_t queue) const {
  return fmt::format("xdp{}-{}-{}{}", LARDER_XDP_LAYOUT, index_, part, queue);
}

std::vector<std::pair<std::string, int>> Attachment::descriptors() const {
  std::vector<std::pair<std::string, int>> all{{name_of("link"), link_.get()}, {name_of("shared"), shared_map_.get()}};
  for (std::size_t i = 0; i < queues_.size(); ++i) {
    all.emplace_back(name_of("socket", i), queues_[i].socket.get());
    all.emplace_back(name_of("memory", i), queues_[i].memory.get());
  }
  return all;
}

bool Attachment::adopt(const Inherit& inherit) {
  link_ = inherit(name_of("link"));
  shared_map_ = inherit(name_of("shared"));
  if (!link_ || !shared_map_) return false;
  shared_ = reinterpret_cast<XdpShared*>(map(shared_map_, sizeof(XdpShared)));
  reason_ = "as the last resolver had it";
  while (true) {
    Fd socket = inherit(name_of("socket", queues_.size()));
    Fd memory = inherit(name_of("memory", queues_.size()));
    struct stat file = {};
    if (!socket || ::fstat(memory.get(), &file) != 0) return true;
    const Rings rings = map_rings(socket, {map(memory, file.st_size), static_cast<std::size_t>(file.st_size)});
    queues_.push_back({std::move(socket), std::move(memory), rings});
  }
}

void Attachment::attach(const Interface& interface) {
  Program program;
  shared_map_ = program.take_shared_map();
  shared_ = reinterpret_cast<XdpShared*>(map(shared_map_, sizeof(XdpShared)));
  if (!succeeds_soon([&] { return static_cast<bool>(link_ = program.attach(index_, false)); })) {
    reason_ = fmt::format("as the driver does not run it with an MTU of {}: {}", interface.mtu, errno_text());
    shared_->mode = static_cast<std::uint32_t>(Mode::generic);
    link_ = program.attach(index_, true);
  }
  if (!link_ && (errno == EBUSY || errno == EEXIST)) {
    throw Error(fmt::format("{} has another XDP program; stop what attached it, which `ip link show {}` names",
                            interface_, interface_));
  }
  if (!link_) throw Error("cannot attach the XDP program: " + errno_text() + "; it takes Linux 5.9 and CAP_NET_ADMIN");

  const std::uint32_t frames = frames_for_each(interface.queues);
  // With zero-copy, a driver fills its own ring from the frames, and polls without a pause while it cannot.
  if (mode() == Mode::zero_copy && interface.receive_slots > frames / 2) {
    reason_ = fmt::format("as the driver's ring is too large for zero-copy; run `ethtool -G {} rx {}`", interface_,
                          frames / 2);
    shared_->mode = static_cast<std::uint32_t>(Mode::copy);
  }
  while (queues_.size() < interface.queues) add_queue(program, frames);
  const auto copies = [](const Queue& queue) {
    return (get_option<xdp_options>(queue.socket, XDP_OPTIONS).flags & XDP_OPTIONS_ZEROCOPY) == 0;
  };
  if (mode() == Mode::zero_copy && std::ranges::any_of(queues_, copies)) {
    reason_ = "as the driver has no zero-copy";
    shared_->mode = static_cast<std::uint32_t>(Mode::copy);
  }
}

void Attachment::add_queue(const Program& program, std::uint32_t frames) {
  Fd socket(::socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0));
  if (!socket) throw Error("cannot open an AF_XDP socket: " + errno_text() + "; allow those, and grant CAP_NET_RAW");
  Fd file(::memfd_create("larder-xdp-frames", MFD_CLOEXEC));
  const std::size_t bytes = frames * kFrameBytes;
  if (::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) throw os_error("cannot make room for frames");
  const MutableBytes memory(map(file, bytes), bytes);
  // The frames are used in turn, so on small pages every other one would miss the TLB.
  ::madvise(memory.data(), bytes, kMadviseCollapse);

  xdp_umem_reg region;
  std::memset(&region, 0, sizeof region);  // Newer kernels read a field from what is padding in older headers.
  region.addr = reinterpret_cast<std::uintptr_t>(memory.data());
  region.len = bytes;
  region.chunk_size = kFrameBytes;
  if (!succeeds_soon([&] { return set_option(socket, SOL_XDP, XDP_UMEM_REG, region); })) {
    throw Error("cannot lock the frames in memory: " + errno_text() + "; raise the limit (ulimit -l, LimitMEMLOCK)");
  }
  for (const int ring : {XDP_RX_RING, XDP_TX_RING, XDP_UMEM_FILL_RING, XDP_UMEM_COMPLETION_RING}) {
    if (!set_option(socket, SOL_XDP, ring, frames)) throw os_error("cannot make an AF_XDP ring");
  }
  set_option(socket, SOL_SOCKET, SO_SNDBUFFORCE, kSendBufferBytes);
  Rings rings = map_rings(socket, memory);
  rings.fill();

  // With neither flag, the kernel tries zero-copy first.
  const auto number = static_cast<std::uint32_t>(queues_.size());
  const sockaddr_xdp queue{AF_XDP, static_cast<std::uint16_t>(mode() == Mode::zero_copy ? 0 : XDP_COPY), index_,
                           number};
  const auto* const address = reinterpret_cast<const sockaddr*>(&queue);
  if (!succeeds_soon([&] { return ::bind(socket.get(), address, sizeof queue) == 0; })) {
    throw Error(fmt::format("cannot use queue {}: {}; stop any other program with AF_XDP on it", number, errno_text()));
  }
  program.set_socket(number, socket);
  queues_.push_back({std::move(socket), std::move(file), rings});
}

// Each mapping starts at the boundary of a huge page, within a larger range that is reserved for it.
std::uint8_t* Attachment::map(const Fd& file, std::size_t bytes, std::uint64_t offset) {
  std::size_t room = bytes + kHugePageBytes;
  void* start = ::mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start != MAP_FAILED) {
    mappings_.emplace_back(start, [room](void* reserved) { ::munmap(reserved, room); });
    start = ::mmap(std::align(kHugePageBytes, bytes, start, room), bytes, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file.get(), static_cast<off_t>(offset));
  }
  if (start == MAP_FAILED && errno == EBUSY)
    throw Error("before Linux 6.4, a takeover cannot pass AF_XDP rings on; restart the resolver");
  if (start == MAP_FAILED) throw os_error("cannot map XDP's memory");
  return static_cast<std::uint8_t*>(start);
}

Rings Attachment::map_rings(const Fd& socket, MutableBytes memory) {
  const auto offsets = get_option<xdp_mmap_offsets>(socket, XDP_MMAP_OFFSETS);
  const auto map_ring = [&]<typename Slot>(Ring<Slot>& ring, const xdp_ring_offset& within, std::uint64_t offset) {
    std::uint8_t* const start = map(socket, within.desc + memory.size() / kFrameBytes * sizeof(Slot), offset);
    ring = {reinterpret_cast<std::uint32_t*>(start + within.producer),
            reinterpret_cast<std::uint32_t*>(start + within.consumer), reinterpret_cast<Slot*>(start + within.desc)};
  };
  Rings::Parts parts{.memory = memory, .record = &shared_->queues[queues_.size()]};
  map_ring(parts.receive, offsets.rx, XDP_PGOFF_RX_RING);
  map_ring(parts.transmit, offsets.tx, XDP_PGOFF_TX_RING);
  map_ring(parts.completion, offsets.cr, XDP_UMEM_PGOFF_COMPLETION_RING);
  map_ring(parts.fill, offsets.fr, XDP_UMEM_PGOFF_FILL_RING);
  return Rings(parts);
}

// The program may see a destination that is half written. That matches no query, which then goes to the sockets.
void Attachment::refresh() {
  XdpFilter filter{};
  try {
    const Interface interface = Interface::inspect(interface_);
    if (interface.index != index_) throw Error(interface_ + " has been replaced; restart the resolver");
    std::atomic_ref(shared_->mtu).store(interface.mtu, std::memory_order_relaxed);
    copy_bytes(filter.mac, interface.mac);
    for (const program::Address& own : host_addresses()) {
      if (!own.is_v6() && filter.own_ipv4_count < LARDER_XDP_MAX_OWN_IPV4)
        filter.own_ipv4[filter.own_ipv4_count++] = load_unaligned<std::uint32_t>(own.ip().data());
      for (const program::Address& bound : listen_) {
        if (bound.covers(own) && filter.destination_count < LARDER_XDP_MAX_DESTINATIONS)
          filter.destinations[filter.destination_count++] = destination_of(own, bound.port());
      }
    }
    if (filter.destination_count == 0)
      throw Error("other hosts reach none of the listen addresses; add one that this host has");
  } catch (const Error&) {
    shared_->filter.destination_count = 0;
    throw;
  }
  shared_->filter = filter;
}

std::size_t Attachment::mtu() const noexcept { return std::atomic_ref(shared_->mtu).load(std::memory_order_relaxed); }

std::string Attachment::description() const {
  return fmt::format("{} queue{} in {} mode{}{}", queues_.size(), queues_.size() == 1 ? "" : "s",
                     kModeNames.at(shared_->mode), reason_.empty() ? "" : ", ", reason_);
}

}  // namespace larder::xdp
