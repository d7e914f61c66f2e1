#include "client/resolver/listeners/udp_listener.hpp"

#include "client/resolver/framing.hpp"
#include "client/resolver/listeners/proxy_header.hpp"

namespace larder::resolver {
namespace {

// After this many batches, the event loop gets to run its timers and serve its other sockets.
constexpr unsigned kMaxBatchesPerTurn = 16;

// On a wildcard socket, a client's return path starts with the control message that names the address that it asked.
// If there are proxies, the datagram's sender follows at this offset, since that may not be the client.
constexpr std::size_t kSenderAt = CMSG_SPACE(sizeof(in6_pktinfo));
static_assert(sizeof(Client::return_path) >= kSenderAt + Address::kCapacity);

std::size_t control_bytes_for(const Address& address) {
  if (!address.is_wildcard()) return 0;
  return address.is_v6() ? CMSG_SPACE(sizeof(in6_pktinfo)) : CMSG_SPACE(sizeof(in_pktinfo));
}

// Keeps the address that was asked as the reply's source, and leaves the interface to the routing table.
void clear_interface_index(Client& client) {
  std::uint8_t* data = client.return_path.data() + CMSG_LEN(0);
  if (client.address.is_v6()) {
    auto info = load_unaligned<in6_pktinfo>(data);
    if (!IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr)) info.ipi6_ifindex = 0;
    store_unaligned(data, info);
  } else {
    auto info = load_unaligned<in_pktinfo>(data);
    info.ipi_ifindex = 0;
    store_unaligned(data, info);
  }
}

template <typename Info>
void set_control_message(Client& client, int level, int type, const Info& info) noexcept {
  store_unaligned(client.return_path.data(), cmsghdr{CMSG_LEN(sizeof info), level, type});
  store_unaligned(client.return_path.data() + CMSG_LEN(0), info);
}

}  // namespace

UdpListener::UdpListener(program::EventLoop& loop, int socket, const Address& address, const Networks& proxies,
                         Responder& responder, WorkerStatus& status)
    : socket_(socket),
      address_(address),
      control_bytes_(control_bytes_for(address)),
      proxies_(proxies.empty() ? nullptr : &proxies),
      responder_(responder),
      status_(status),
      watch_(loop, socket, program::Watch::For::reading, [this] { serve(); }) {
  // The kernel writes back the same lengths of address and control message, so the headers are set up just once.
  for (unsigned i = 0; i < kBatch; ++i) {
    Client& client = requests_[i].client;
    client.listener = this;
    client.transport_name = "udp";
    requests_[i].out = buffers_[i].out;
    received_vectors_[i] = {buffers_[i].in.data(), buffers_[i].in.size()};
    received_[i] = {.msg_hdr = {.msg_name = client.address.data(),
                                .msg_namelen = address.size(),
                                .msg_iov = &received_vectors_[i],
                                .msg_iovlen = 1,
                                .msg_control = control_bytes_ != 0 ? client.return_path.data() : nullptr,
                                .msg_controllen = control_bytes_}};
    staged_[i] = received_[i];
    staged_[i].msg_hdr.msg_iov = &staged_vectors_[i];
  }
}

void UdpListener::serve() {
  // A batch of one suggests that the socket is empty, and finding out would cost a system call.
  for (unsigned batch = 0; batch < kMaxBatchesPerTurn; ++batch) {
    if (serve_batch() <= 1 || responder_.needs_flush()) return;
  }
}

unsigned UdpListener::serve_batch() {
  const int count = ::recvmmsg(socket_, received_.data(), kBatch, 0, nullptr);
  if (count <= 0) return 0;
  status_.socket_datagrams.add(count);
  const std::span requests(requests_.data(), count);
  for (int i = 0; i < count; ++i) {
    requests[i].message = {buffers_[i].in.data(), received_[i].msg_len};
    if (control_bytes_ != 0) clear_interface_index(requests[i].client);
    if (proxies_ != nullptr) take_proxy_header(requests[i]);
  }
  responder_.respond(requests);
  for (Request& request : requests) {
    if (request.reply_bytes != 0) stage(request.client, request.out.first(request.reply_bytes));
  }
  send_staged();
  return count;
}

void UdpListener::adopt(Request& request, const Address& destination) {
  Client& client = request.client;
  client.listener = this;
  client.transport_name = "udp";
  const std::uint8_t* const ip = destination.ip().data();
  if (control_bytes_ != 0 && destination.is_v6()) {
    set_control_message(client, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{load_unaligned<in6_addr>(ip)});
  } else if (control_bytes_ != 0) {
    set_control_message(client, IPPROTO_IP, IP_PKTINFO, in_pktinfo{.ipi_spec_dst = load_unaligned<in_addr>(ip)});
  }
  if (proxies_ != nullptr) take_proxy_header(request);
}

void UdpListener::take_proxy_header(Request& request) {
  Address& address = request.client.address;
  std::memcpy(&request.client.return_path[kSenderAt], address.data(), address.size());
  if (!proxies_->contains(address)) return;
  const ProxyHeader header = ProxyHeader::parse(request.message);
  if (header.status == ProxyHeader::Status::whole) {
    request.message = request.message.subspan(header.bytes);
    address = header.client.value_or(address);
  } else {
    request.message = {};
    reject_without_header(address, status_);
  }
}

void UdpListener::deliver(const Client& client, Bytes reply) {
  deferred_clients_.push_back(client);
  append_frame(deferred_replies_, reply);
}

void UdpListener::flush() {
  if (deferred_clients_.empty()) return;
  auto client = deferred_clients_.begin();
  for_each_frame(deferred_replies_, [&](Bytes reply) {
    stage(*client++, reply);
    if (staged_count_ == kBatch) send_staged();
    return true;
  });
  send_staged();
  deferred_clients_.clear();
  deferred_replies_.clear();
}

void UdpListener::stage(Client& client, Bytes reply) noexcept {
  msghdr& header = staged_[staged_count_].msg_hdr;
  header.msg_name = proxies_ != nullptr ? static_cast<void*>(&client.return_path[kSenderAt]) : client.address.data();
  if (control_bytes_ != 0) header.msg_control = client.return_path.data();
  staged_vectors_[staged_count_++] = {const_cast<std::uint8_t*>(reply.data()), reply.size()};
}

void UdpListener::send_staged() noexcept {
  // A reply that cannot be sent is skipped, so that the rest of the batch still goes out.
  for (unsigned done = 0; done < staged_count_;) {
    done += std::max(::sendmmsg(socket_, &staged_[done], staged_count_ - done, 0), 1);
  }
  staged_count_ = 0;
}

}  // namespace larder::resolver
