/* larder: a DNS cache in shared memory.
 *
 * A program opens one handle for each thread, and offers each query to the cache. There are two ways to do that:
 *   larder_answer() and larder_store() are the least that a plain forwarder needs.
 *   larder_find() and larder_finish() add stale answers, refreshing, client subnets and merged misses.
 *
 * Killing or suspending the program at any point harms no other process. If larderd dies or stops, stored answers are
 * still served until their TTLs run out. If it has never run, every query is a miss. Either way the handle picks the
 * cache up again by itself. A forked child may go on using a handle that no other thread was using at the fork.
 */
#ifndef LARDER_LARDER_H
#define LARDER_LARDER_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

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
  LARDER_MISS = 1,        /* Ask the upstream, and give its response to the cache with the ticket. */
  LARDER_UNCACHEABLE = 2, /* A sound message that the cache does not deal in. Pass it on as it is. */
  LARDER_WAIT = 3,        /* Someone else is asking the upstream. Call larder_poll() in a millisecond. */
  LARDER_MALFORMED = -1,
  LARDER_DROPPED = -2, /* Not stored: there is no cache, or larderd is too far behind. */
  LARDER_TIMED_OUT = -3,
  LARDER_BAD_ARGUMENT = -4,
  LARDER_NO_MEMORY = -5,
  LARDER_REFUSED = -6 /* larderd refused the request or is not running. larder_last_error() says which. */
} larder_status;

/* ---- Handles ---- */

typedef struct larder_cache larder_cache;

typedef enum larder_option {
  LARDER_MIN_TTL = 1,          /* Seconds; 0. A TTL of 0 is never raised. */
  LARDER_MAX_TTL = 2,          /* Seconds; 604800, which is also the most. */
  LARDER_MAX_NEGATIVE_TTL = 3, /* Likewise. */
  LARDER_MAX_UDP_SIZE = 4,     /* Bytes; 1232. From 512 to 65535. */
  LARDER_SERVE_STALE = 5,      /* Seconds past its expiry that an answer may serve this handle; 0. At most 30 days. */
  LARDER_CLIENT_SUBNETS = 6,   /* 0 or 1; 0. With 0, larder_find() ignores a query's subnet (RFC 7871). */
  LARDER_IPV4_PREFIX = 7,      /* The most bits of a client's address that go upstream; 24. */
  LARDER_IPV6_PREFIX = 8,      /* Likewise; 56. */
  LARDER_UPSTREAM_DNSSEC = 9,  /* 0 or 1; 0. With 1, each client's own DO bit goes upstream, and is part of the key. */
  LARDER_PREFETCH_BUDGET = 10  /* The percent of extra upstream queries that larder_renew() may cause; 0. To 1000. */
} larder_option;

/* `directory` may be NULL, for $LARDER_DIR or else /dev/shm/larder. It succeeds whether or not larderd runs. */
LARDER_API larder_status larder_open(const char* directory, larder_cache** cache);
LARDER_API void larder_close(larder_cache* cache);
LARDER_API larder_status larder_set_option(larder_cache* cache, larder_option option, uint32_t value);

/* Handles see each other's answers only if their tags are equal. At most 64 bytes; NULL or "" is no tag. Cheap enough
 * to call before each query. */
LARDER_API larder_status larder_set_tag(larder_cache* cache, const char* tag);

/* Names the servers that this handle's misses go to, such as "192.0.2.53, 192.0.2.54:5353", or any word for a program
 * that recurses. Misses are merged only among handles with the same tag and upstreams, so a program that forwards to
 * another on the same cache is never waited for by it. The order, the spacing and a port of 53 make no difference.
 * Until this is called, no miss waits. */
LARDER_API larder_status larder_set_upstreams(larder_cache* cache, const char* upstreams);

/* Attaches and reconnects as needed, and lets go of a cache that has been removed. Misses and stores do the same, so
 * call it about once a second in case there are none. Returns NULL if all is well. Otherwise it returns one line that
 * says what is wrong, which is valid until the next call on this handle. */
LARDER_API const char* larder_maintain(larder_cache* cache);

/* Waits until larderd has applied all that this handle has queued. */
LARDER_API larder_status larder_flush(larder_cache* cache, uint32_t timeout_ms);

/* Call it just before a miss's reply goes out, so that the client's next query is a hit in any process. It flushes, but
 * waits 20 ms at most, and over time for about 3% of the caller's time at most. It does not wait under a stream of
 * misses, or while larderd is stopped or absent. */
LARDER_API void larder_settle(larder_cache* cache);

/* ---- A plain forwarder ---- */

typedef enum larder_transport { LARDER_UDP = 0, LARDER_TCP = 1 } larder_transport;

/* Ties a response to its miss: to the question, to the tag, and to the moment, so that an answer in flight cannot undo
 * a purge. Any handle on the same cache takes it, if that handle has the tag that the miss had. */
typedef uint64_t larder_ticket;
/* Stores a response that follows no miss, under the handle's present tag. This CAN UNDO A PURGE: a response that was
 * fetched before the purge and is stored after it will be served. Use the miss's ticket whenever there is one. */
#define LARDER_NO_TICKET ((larder_ticket)0)

/* One query and what came of it. */
typedef struct larder_lookup {
  /* Set by the caller. `reply` may be the query's own buffer, which only a hit changes. A separate one may hold
   * garbage after a miss. */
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

/* ---- A full resolver ---- */

enum larder_request_flag {
  LARDER_OVER_TCP = 1,     /* The reply is limited only by its buffer. */
  LARDER_ACCEPT_STALE = 2, /* An answer that expired within LARDER_SERVE_STALE is a hit too. */
  LARDER_CAN_REFRESH = 4,  /* The caller acts on LARDER_REFRESH. The reply needs a buffer of its own. */
  LARDER_CAN_WAIT = 8,     /* The caller acts on LARDER_WAIT, and finishes every miss on the same handle. */
  LARDER_DNSSEC_OK = 16,   /* For a lookup by name, these two stand for the query's DO and CD bits. */
  LARDER_CHECKING_DISABLED = 32
};

enum larder_result_flag {
  LARDER_STALE = 1,     /* The reply is from an expired answer, and is marked as stale. */
  LARDER_HAS_STALE = 2, /* After a miss: LARDER_ACCEPT_STALE would have made it a hit. */
  LARDER_REFRESH = 4,   /* After a hit: send the reply, then go on as after a miss. No other process is told this. */
  LARDER_STORED = 8,    /* After larder_finish(): the response is queued for the cache. */
  LARDER_FAILED = 16    /* After larder_finish(): there was no answer, so the reply is stale or SERVFAIL. */
};

/* Both structs may grow. Zero each one, and set its `size` to its sizeof. */
typedef struct larder_request {
  uint32_t size;
  uint32_t flags;
  const uint8_t* query; /* The client's message, or NULL to look up `name` and `type`. */
  size_t query_size;
  const char* name; /* As in a zone file, with the final dot optional. The reply then has ID 0. */
  uint32_t type;
  uint32_t reserved;
  const struct sockaddr* client; /* May be NULL. A public address gives the subnet of a query that has none. */
  uint8_t* reply;                /* May be the query's own buffer, which changes only when a reply is written. */
  size_t reply_capacity;
} larder_request;

typedef struct larder_result {
  uint32_t size;
  larder_status status;
  uint32_t flags;
  uint32_t ttl;        /* With a reply: the seconds until its answer expires. */
  size_t reply_size;   /* 0 unless the status is LARDER_OK. */
  uint64_t ticket[12]; /* Opaque. It may be copied, and any handle with the same cache, tag and options takes it. */
} larder_result;

/* Looks a request up, and returns result->status. A hit has all that larder_answer() promises. After LARDER_MISS,
 * LARDER_WAIT or LARDER_REFRESH, keep the request, its query or name, and the result, and pass them to the calls below.
 * Those do not read `client`, and write no reply if `reply` is NULL. */
LARDER_API larder_status larder_find(larder_cache* cache, const larder_request* request, larder_result* result);

/* The same for many at once, several times faster for each on a large cache. Returns the number of hits. */
LARDER_API size_t larder_find_batch(larder_cache* cache, const larder_request* requests, larder_result* results,
                                    size_t count);

/* Goes on after LARDER_WAIT, and never blocks. It gives a reply once the other's answer is in the cache. It gives
 * LARDER_MISS at once if the other fails, and within 0.6 s if that is slow, stopped or dead. A request waits only once.
 */
LARDER_API larder_status larder_poll(larder_cache* cache, const larder_request* request, larder_result* result);

/* Gives a popular answer that is expiring, so that it can be fetched before any client has to wait. It returns
 * LARDER_OK if there is none. With LARDER_MISS it has written a query to `query`, which has room for
 * LARDER_MIN_REPLY_SIZE, and has filled in the request and the result: go on as after a miss with no client.
 *
 * If you set LARDER_PREFETCH_BUDGET, call it every 50 ms until 30 s after the handle's last lookup, and again after
 * each LARDER_MISS. Each answer goes to just one of the handles that have the same tag, upstreams and budget. */
LARDER_API larder_status larder_renew(larder_cache* cache, uint8_t* query, larder_request* request,
                                      larder_result* result);

/* Writes the query that should go upstream: with RD, EDNS, DO and the right subnet, and with ID 0 for the caller to
 * replace. `query` has room for LARDER_MIN_REPLY_SIZE. Returns the size, or 0 for a bad argument. */
LARDER_API size_t larder_write_query(larder_cache* cache, const larder_request* request, const larder_result* result,
                                     uint8_t* query);

/* Ends a miss or a refresh. It stores what may be cached of `response`, releases those who wait, and writes the
 * client's reply. Give NULL as `response` if the upstream failed. The caller has checked
 * where the response came from. Besides LARDER_OK, it returns:
 *   LARDER_MISS, LARDER_WAIT   The upstream did not take the subnet. Go on as after larder_find().
 *   LARDER_MALFORMED           The response does not answer the query. The miss is still open.
 *   LARDER_UNCACHEABLE         The response is truncated or too large. Pass it on, or ask over TCP and call again. */
LARDER_API larder_status larder_finish(larder_cache* cache, const larder_request* request, larder_result* result,
                                       const uint8_t* response, size_t response_size);

/* ---- Values of the caller's own ----
 *
 * These are for delegations, keys, server timings and the like. They are read without a lock and survive as answers
 * do, and no DNS lookup can find them. Each lies in a space, whose name has 1 to 64 bytes. Tags do not apply. */

#define LARDER_MAX_KEY_SIZE 440
#define LARDER_MAX_VALUE_SIZE 65535

typedef struct larder_value {
  const uint8_t* data; /* Valid until the next call on the handle. */
  size_t size;
  uint32_t ttl;         /* The seconds that it has left. */
  larder_ticket ticket; /* For larder_put(). It is set after a miss too. */
} larder_value;

/* Returns LARDER_OK or LARDER_MISS. */
LARDER_API larder_status larder_get(larder_cache* cache, const char* space, const void* key, size_t key_size,
                                    larder_value* value);

/* These two only queue the change; see larder_flush(). The TTL is from 1 second to 7 days. Give the ticket of the
 * larder_get() that came before the data was fetched, so that it cannot undo a purge, or else LARDER_NO_TICKET. */
LARDER_API larder_status larder_put(larder_cache* cache, larder_ticket ticket, const char* space, const void* key,
                                    size_t key_size, const void* data, size_t size, uint32_t ttl);
LARDER_API larder_status larder_erase(larder_cache* cache, const char* space, const void* key, size_t key_size);

/* ---- Requests to larderd ----
 *
 * These block for up to `timeout_ms` at each step. */

/* The counts are totals over all clients since the cache was made. It may grow, so set `size` to its sizeof. */
typedef struct larder_stats {
  uint32_t size;
  uint32_t clients;
  uint64_t entries;
  uint64_t arena_bytes;
  uint64_t hits;
  uint64_t misses;
  uint64_t inserts;
  uint64_t dropped_inserts;
  uint64_t evictions;
  uint64_t expirations;
  uint64_t purged;
} larder_stats;

LARDER_API larder_status larder_get_stats(larder_cache* cache, uint32_t timeout_ms, larder_stats* stats);

enum larder_purge_flag { LARDER_SUBTREE = 1 };

/* Removes a name's answers for good, of every type, tag and subnet. Only root and larderd's user may. `purged` may be
 * NULL, and gets the number of entries that went. Any entries that larder-cachedb keeps for Unbound go too, whatever
 * their names. */
LARDER_API larder_status larder_purge(larder_cache* cache, const char* name, uint32_t flags, uint32_t timeout_ms,
                                      uint64_t* purged);

/* One line on why the last of these requests, or of the calls that set the handle up, failed. Never NULL. */
LARDER_API const char* larder_last_error(larder_cache* cache);

LARDER_API const char* larder_status_text(larder_status status);
LARDER_API const char* larder_version(void);

#ifdef __cplusplus
}
#endif

#endif /* LARDER_LARDER_H */
