/* A caching forwarder for UDP on 127.0.0.1. Run as many as you like: they share one cache.
 *
 *   cc resolver.c $(pkg-config --cflags --libs larder) -o resolver
 *   ./resolver 5300 192.0.2.53 53
 */
#include <arpa/inet.h>
#include <larder/larder.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEADER_SIZE = 12, TIMEOUT_MS = 2000 };
static uint8_t query[LARDER_MAX_REPLY_SIZE], reply[LARDER_MAX_REPLY_SIZE];

/* Asks with a random ID, from a new port that hears only the upstream. Returns the reply's size, or 0. */
static size_t forward(const struct sockaddr_in* upstream, size_t query_size) {
  const uint8_t client_id[2] = {query[0], query[1]};
  struct pollfd link = {.fd = socket(AF_INET, SOCK_DGRAM, 0), .events = POLLIN};
  ssize_t size = 0;
  if (getentropy(query, 2) == 0 && connect(link.fd, (const struct sockaddr*)upstream, sizeof *upstream) == 0 &&
      send(link.fd, query, query_size, 0) > 0 && poll(&link, 1, TIMEOUT_MS) == 1) {
    size = recv(link.fd, reply, sizeof reply, MSG_DONTWAIT);
  }
  close(link.fd);
  if (size < HEADER_SIZE || memcmp(reply, query, 2) != 0) return 0;
  memcpy(reply, client_id, 2);
  return (size_t)size;
}

static void serve_one(larder_cache* cache, int listener, const struct sockaddr_in* upstream) {
  struct sockaddr_in client;
  socklen_t client_size = sizeof client;
  const ssize_t size = recvfrom(listener, query, sizeof query, MSG_DONTWAIT, (struct sockaddr*)&client, &client_size);
  if (size < HEADER_SIZE) return;

  larder_lookup lookup = {query, (size_t)size, reply, sizeof reply, LARDER_UDP};
  const larder_status status = larder_answer(cache, &lookup);
  if (status < 0) return;
  const size_t reply_size = status == LARDER_OK ? lookup.reply_size : forward(upstream, lookup.query_size);
  if (reply_size == 0) return;
  if (status == LARDER_MISS) {
    if (larder_store(cache, lookup.ticket, reply, reply_size) == LARDER_MALFORMED) return;
    larder_settle(cache);
  }
  sendto(listener, reply, reply_size, 0, (struct sockaddr*)&client, client_size);
}

static int parse_address(const char* host, const char* port, struct sockaddr_in* address) {
  char* end;
  const long number = strtol(port, &end, 10);
  *address = (struct sockaddr_in){AF_INET, htons((uint16_t)number)};
  return *end == '\0' && number > 0 && number <= UINT16_MAX && inet_pton(AF_INET, host, &address->sin_addr) == 1;
}

int main(int argc, char** argv) {
  struct sockaddr_in local, upstream;
  if (argc != 4 || !parse_address("127.0.0.1", argv[1], &local) || !parse_address(argv[2], argv[3], &upstream)) {
    fprintf(stderr, "usage: %s PORT UPSTREAM_IPV4 UPSTREAM_PORT\n", argv[0]);
    return 2;
  }

  larder_cache* cache;
  struct pollfd listener = {.fd = socket(AF_INET, SOCK_DGRAM, 0), .events = POLLIN};
  if (bind(listener.fd, (struct sockaddr*)&local, sizeof local) != 0 || larder_open(NULL, &cache) != LARDER_OK) {
    perror("cannot start");
    return 1;
  }
  fputs("ready\n", stderr);
  for (;;) {
    if (poll(&listener, 1, 1000) == 1)
      serve_one(cache, listener.fd, &upstream);
    else
      larder_maintain(cache);
  }
}
