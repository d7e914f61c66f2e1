/* Keeps a value of its own in the cache: a name server's smoothed round-trip time, as a recursive resolver would. Each
 * run adds one sample and prints the result. `larder dump --space round-trips` shows what is kept.
 *
 *   cc values.c $(pkg-config --cflags --libs larder) -o values
 *   ./values 192.0.2.53 24
 */
#include <larder/larder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE "round-trips"
enum { TTL_SECONDS = 900, TIMEOUT_MS = 5000 };

int main(int argc, char** argv) {
  larder_cache* cache;
  if (argc != 3 || larder_open(NULL, &cache) != LARDER_OK) {
    fprintf(stderr, "usage: %s SERVER MILLISECONDS\n", argv[0]);
    return 2;
  }
  const char* server = argv[1];
  double smoothed_ms = strtod(argv[2], NULL);

  larder_value kept = {0};
  if (larder_get(cache, SPACE, server, strlen(server), &kept) == LARDER_OK && kept.size == sizeof smoothed_ms) {
    double before_ms;
    memcpy(&before_ms, kept.data, sizeof before_ms);
    smoothed_ms = (7 * before_ms + smoothed_ms) / 8;
  }

  larder_status status =
      larder_put(cache, kept.ticket, SPACE, server, strlen(server), &smoothed_ms, sizeof smoothed_ms, TTL_SECONDS);
  if (status == LARDER_OK) status = larder_flush(cache, TIMEOUT_MS);
  if (status == LARDER_OK) {
    printf("%s %.1f ms\n", server, smoothed_ms);
  } else {
    const char* cause = larder_maintain(cache);
    fprintf(stderr, "not kept: %s\n", cause != NULL ? cause : larder_status_text(status));
  }
  larder_close(cache);
  return status == LARDER_OK ? 0 : 1;
}
