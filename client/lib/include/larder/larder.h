/* larder: a DNS cache in shared memory.
 *
 * A program opens one handle for each thread, offers each query to larder_answer(), and gives the upstream's response
 * to each miss to larder_store().
 *
 * Killing or suspending the program at any point harms no other process. If larderd dies or stops, stored answers are
 * still served until their TTLs run out. If it has never run, every query is a miss. Either way the handle picks the
 * cache up again by itself. A forked child may go on using a handle that no other thread was using at the fork.
 */
#ifndef LARDER_LARDER_H
#define LARDER_LARDER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LARDER_API __attribute__((visibility("default")))

/* The least room for a reply, and the room that holds any. */
#define LARDER_MIN_REPLY_SIZE 512
#define LARDER_MAX_REPLY_SIZE 65535

/* Failures are negative. Later versions may add more of them. */
typedef enum larder_status {
  LARDER_OK = 0,
  LARDER_MISS = 1,        /* Ask the upstream, then call larder_store() with the ticket. */
  LARDER_UNCACHEABLE = 2, /* A sound message that the cache does not deal in. Pass it on as it is. */
  LARDER_MALFORMED = -1,
  LARDER_DROPPED = -2, /* Not stored: there is no cache, or larderd is too far behind. */
  LARDER_TIMED_OUT = -3,
  LARDER_BAD_ARGUMENT = -4,
  LARDER_NO_MEMORY = -5
} larder_status;

typedef enum larder_transport { LARDER_UDP = 0, LARDER_TCP = 1 } larder_transport;

typedef enum larder_option {
  LARDER_MIN_TTL = 1,          /* Seconds; 0. A TTL of 0 is never raised. */
  LARDER_MAX_TTL = 2,          /* Seconds; 604800, which is also the most. */
  LARDER_MAX_NEGATIVE_TTL = 3, /* Likewise. */
  LARDER_MAX_UDP_SIZE = 4      /* Bytes; 1232. From 512 to 65535. */
} larder_option;

typedef struct larder_cache larder_cache;

/* Ties a response to its miss: to the question, to the tag, and to the moment, so that an answer in flight cannot undo
 * a purge. Any handle on the same cache takes it, if that handle has the tag that the miss had. */
typedef uint64_t larder_ticket;
/* Stores a response that follows no miss, under the handle's present tag. This CAN UNDO A PURGE: a response that was
 * fetched before the purge and is stored after it will be served. Use the miss's ticket whenever there is one. */
#define LARDER_NO_TICKET ((larder_ticket)0)

/* One query and what came of it. */
typedef struct larder_lookup {
  /* Set by the caller. `reply` may be the query's own buffer, which only a hit changes. A separate one holds garbage
   * after a miss. */
  const uint8_t* query;
  size_t query_size;
  uint8_t* reply;
  size_t reply_capacity;
  larder_transport transport; /* Any other value than the two above is a bad argument. */
  /* Set by larder_answer(). */
  larder_status status; /* LARDER_OK for a hit. */
  size_t reply_size;    /* After a hit. */
  larder_ticket ticket; /* After a miss. */
} larder_lookup;

/* `directory` may be NULL, for $LARDER_DIR or else /dev/shm/larder. It succeeds whether or not larderd runs. */
LARDER_API larder_status larder_open(const char* directory, larder_cache** cache);
LARDER_API void larder_close(larder_cache* cache);

/* Handles see each other's answers only if their tags are equal. At most 64 bytes; NULL or "" is no tag. Cheap enough
 * to call before each query. */
LARDER_API larder_status larder_set_tag(larder_cache* cache, const char* tag);
LARDER_API larder_status larder_set_option(larder_cache* cache, larder_option option, uint32_t value);

/* Writes a reply that is right for this client: ID, letter case, TTLs, EDNS, DO and AD, truncation. Returns
 * lookup->status. A query of another class or opcode, a signed one, or one with a client subnet is uncacheable.
 *
 * A hit takes no lock, makes no system call and allocates nothing. A miss is always possible, even just after a store;
 * a torn or expired answer never is. */
LARDER_API larder_status larder_answer(larder_cache* cache, larder_lookup* lookup);

/* The same for many at once, several times faster for each on a large cache. Returns the number of hits. */
LARDER_API size_t larder_answer_batch(larder_cache* cache, larder_lookup* lookups, size_t count);

/* Decides what of a response may be cached and for how long, and queues that for larderd without waiting. The caller
 * has checked where the response came from; one that does not answer the ticket's question is malformed. So is any
 * response if the handle's tag is not the one that it had at the miss: set that tag again first. */
LARDER_API larder_status larder_store(larder_cache* cache, larder_ticket ticket, const uint8_t* response, size_t size);

/* Waits until larderd has applied all that this handle has queued. */
LARDER_API larder_status larder_flush(larder_cache* cache, uint32_t timeout_ms);

/* Call it just before a miss's reply goes out, so that the client's next query is a hit in any process. It flushes, but
 * waits 20 ms at most, and over time for about 3% of the caller's time at most. It does not wait under a stream of
 * misses, or while larderd is stopped or absent. */
LARDER_API void larder_settle(larder_cache* cache);

/* Attaches and reconnects as needed, and lets go of a cache that has been removed. Misses and stores do the same, so
 * call it about once a second in case there are none. Returns NULL if all is well. Otherwise it returns one line that
 * says what is wrong, which is valid until the next call on this handle. */
LARDER_API const char* larder_maintain(larder_cache* cache);

LARDER_API const char* larder_status_text(larder_status status);
LARDER_API const char* larder_version(void);

#ifdef __cplusplus
}
#endif

#endif /* LARDER_LARDER_H */
