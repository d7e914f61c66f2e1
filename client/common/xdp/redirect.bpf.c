// Redirects the resolver's UDP queries to its AF_XDP sockets, and leaves every other frame to the kernel.
//
// It compares a packet pointer with nothing but the packet's end, since the verifier allows more only with CAP_PERFMON.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>
// These two need the kernel's types first.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "shared.h"

// NOLINTBEGIN(performance-no-int-to-ptr): the kernel gives the packet's bounds as numbers.

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct XdpShared));
} shared SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, LARDER_XDP_MAX_QUEUES);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} sockets SEC(".maps");

// These two return 0 unless the packet is a whole UDP datagram with no options, from an ordinary address. The kernel
// knows what to do with the others: it would drop a packet from outside that claims to be from loopback, for one.
static __always_inline int read_ipv4(const struct iphdr* ip, const void* end, struct XdpDestination* to, __u32* from) {
  const struct udphdr* udp = (const struct udphdr*)(ip + 1);
  if ((const void*)(udp + 1) > end) return 0;
  if (ip->version != 4 || ip->ihl != 5 || ip->protocol != IPPROTO_UDP) return 0;
  if ((ip->frag_off & bpf_htons(0x3fff)) != 0) return 0;
  const __u32 network = bpf_ntohl(ip->saddr) >> 24;
  if (network == 0 || network == 127 || network >= 224 || ip->saddr == ip->daddr) return 0;
  *from = ip->saddr;
  *to = (struct XdpDestination){{0, 0, bpf_htonl(0xffff), ip->daddr}, udp->dest};
  return 1;
}

static __always_inline int read_ipv6(const struct ipv6hdr* ip, const void* end, struct XdpDestination* to) {
  const struct udphdr* udp = (const struct udphdr*)(ip + 1);
  if ((const void*)(udp + 1) > end) return 0;
  if (ip->version != 6 || ip->nexthdr != IPPROTO_UDP) return 0;
  const __u32 network = bpf_ntohl(ip->saddr.in6_u.u6_addr32[0]) >> 16;
  if (network == 0 || network >= 0xfe80) return 0;
  const __u32* words = ip->daddr.in6_u.u6_addr32;
  if (words[0] == 0) return 0;  // This must not pass for a mapped IPv4 address.
  *to = (struct XdpDestination){{words[0], words[1], words[2], words[3]}, udp->dest};
  return 1;
}

static __always_inline int is_served(const struct XdpFilter* filter, const struct ethhdr* ethernet,
                                     const struct XdpDestination* to) {
  __u32 difference = ethernet->h_source[0] & 1;  // No reply may go to a multicast address.
#pragma unroll
  for (int i = 0; i < ETH_ALEN; ++i) difference |= ethernet->h_dest[i] ^ filter->mac[i];
  if (difference != 0) return 0;
#pragma unroll
  for (int i = 0; i < LARDER_XDP_MAX_DESTINATIONS; ++i) {
    const struct XdpDestination* own = &filter->destinations[i];
    if (i >= filter->destination_count) return 0;
    if (own->port == to->port && own->ip[3] == to->ip[3] && own->ip[2] == to->ip[2] && own->ip[1] == to->ip[1] &&
        own->ip[0] == to->ip[0]) {
      return 1;
    }
  }
  return 0;
}

static __always_inline int is_own_ipv4(const struct XdpFilter* filter, __u32 address) {
#pragma unroll
  for (int i = 0; i < LARDER_XDP_MAX_OWN_IPV4; ++i) {
    if (i >= filter->own_ipv4_count) return 0;
    if (filter->own_ipv4[i] == address) return 1;
  }
  return 0;
}

SEC("xdp")
int larder_redirect(struct xdp_md* context) {
  const void* end = (const void*)(long)context->data_end;
  const struct ethhdr* ethernet = (const struct ethhdr*)(long)context->data;
  const void* ip = ethernet + 1;
  if (ip > end || (const void*)((const char*)ethernet + LARDER_XDP_MAX_FRAME_BYTES + 1) <= end) return XDP_PASS;

  struct XdpDestination to = {};
  __u32 ipv4_source = 0;
  const int is_datagram = (ethernet->h_proto == bpf_htons(ETH_P_IP) && read_ipv4(ip, end, &to, &ipv4_source)) ||
                          (ethernet->h_proto == bpf_htons(ETH_P_IPV6) && read_ipv6(ip, end, &to));
  if (!is_datagram) return XDP_PASS;

  const __u32 first = 0;
  struct XdpShared* state = bpf_map_lookup_elem(&shared, &first);
  const __u32 number = context->rx_queue_index;
  if (!state || number >= LARDER_XDP_MAX_QUEUES || !is_served(&state->filter, ethernet, &to)) return XDP_PASS;
  if (is_own_ipv4(&state->filter, ipv4_source)) return XDP_PASS;

  struct XdpQueue* queue = &state->queues[number];
  if ((__s32)(queue->allowed - queue->redirected) <= 0) return XDP_PASS;
  __sync_fetch_and_add(&queue->redirected, 1);
  return (int)bpf_redirect_map(&sockets, number, XDP_PASS);
}

// NOLINTEND(performance-no-int-to-ptr)
