// The memory that the XDP program shares with the resolver. A takeover passes it on, so any change to it, or to how it
// is used, needs a new LARDER_XDP_LAYOUT.
#pragma once

#include <linux/types.h>

#define LARDER_XDP_LAYOUT 1
#define LARDER_XDP_MAX_QUEUES 256
#define LARDER_XDP_MAX_DESTINATIONS 16
#define LARDER_XDP_MAX_OWN_IPV4 64
// A longer frame is left to the kernel.
#define LARDER_XDP_MAX_FRAME_BYTES 1514

// Both members are in network order. An IPv4 address is mapped into IPv6.
struct XdpDestination {
  __u32 ip[4];
  __u32 port;
};

// The program takes only datagrams for this hardware address and one of these destinations. It leaves those that
// claim to come from one of the host's own IPv4 addresses to the kernel, which drops them.
struct XdpFilter {
  __u8 mac[6];
  __u16 destination_count;
  struct XdpDestination destinations[LARDER_XDP_MAX_DESTINATIONS];
  __u32 own_ipv4_count;
  __u32 own_ipv4[LARDER_XDP_MAX_OWN_IPV4];
};

// These are the four indexes that a worker moves, out of the eight of an AF_XDP socket's rings.
struct XdpIndexes {
  __u32 received;
  __u32 transmitted;
  __u32 completed;
  __u32 filled;
};

struct XdpQueue {
  // The program counts the frames that it redirects, and leaves frames to the kernel once that reaches `allowed`. So a
  // worker that has stopped, or has fallen behind, holds up only a few.
  __u32 redirected __attribute__((aligned(64)));
  __u32 allowed __attribute__((aligned(64)));

  // The rest lets a worker go on where a killed one stopped. The program does not use it.
  __u32 claimed;       // The received frames up to this index may have been overwritten.
  __u32 is_committed;  // The rings' slots are written, and the indexes are to become `next`.
  struct XdpIndexes next;
};

struct XdpShared {
  struct XdpFilter filter;
  __u32 mtu;
  __u32 mode;
  struct XdpQueue queues[LARDER_XDP_MAX_QUEUES];
};
