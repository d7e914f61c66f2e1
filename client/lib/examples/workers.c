/* A forwarding resolver of many processes, for UDP on 127.0.0.1. It serves stale answers, renews answers that are in
 * use, passes client subnets on, and asks the upstream once for a name however many of its workers miss on it.
 *
 *   cc workers.c $(pkg-config --cflags --libs larder) -o workers
 *   ./workers [-w WORKERS] [-s STALE_SECONDS] [-t TAG] [-e] 5300 192.0.2.53 53      (-e turns client subnets on)
 */
#include <arpa/inet.h>
#include <larder/larder.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HEADER_SIZE = 12, MAX_QUERY_SIZE = 1232, MAX_TASKS = 512, MAX_WORKERS = 256 };
/* RFC 8767 suggests a stale answer after 1.8 s. The upstream may still answer after that. */
enum { STALE_AFTER_MS = 1800, GIVE_UP_AFTER_MS = 4000 };

/* One client's query that the cache could not answer at once, or whose answer is being refreshed. */
struct Task {
  bool is_open;
  uint8_t query[MAX_QUERY_SIZE];
  struct sockaddr_in client;
  larder_request request; /* Its `reply` is NULL once the client has had one. */
  larder_result result;
  int64_t started_ms;
  int upstream; /* This is -1 while the task waits for another that asks the same. */
  uint8_t upstream_id[2];
};

static larder_cache* cache;
static int listener;
static struct sockaddr_in upstream_address;
static struct Task tasks[MAX_TASKS];
static uint8_t reply[LARDER_MAX_REPLY_SIZE];

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void send_reply(struct Task* task, size_t size) {
  if (size != 0) sendto(listener, reply, size, 0, (const struct sockaddr*)&task->client, sizeof task->client);
  task->request.reply = NULL;
}

/* Asks with a random ID, from a new port that hears only the upstream. */
static bool ask_upstream(struct Task* task) {
  uint8_t query[LARDER_MIN_REPLY_SIZE];
  const size_t size = larder_write_query(cache, &task->request, &task->result, query);
  if (size == 0 || getentropy(query, 2) != 0) return false;
  memcpy(task->upstream_id, query, 2);
  task->upstream = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  return connect(task->upstream, (const struct sockaddr*)&upstream_address, sizeof upstream_address) == 0 &&
         send(task->upstream, query, size, 0) > 0;
}

static void close_upstream(struct Task* task) {
  if (task->upstream >= 0) close(task->upstream);
  task->upstream = -1;
}

/* Does what the status of the library's last call asks for. */
static void advance(struct Task* task, larder_status status) {
  close_upstream(task);
  if (status == LARDER_WAIT || (status == LARDER_MISS && ask_upstream(task))) return;
  /* Finishing with no response releases those who wait, and gives a stale answer or SERVFAIL. */
  if (status != LARDER_OK) larder_finish(cache, &task->request, &task->result, NULL, 0);
  if (task->result.flags & LARDER_STORED) larder_settle(cache);
  send_reply(task, task->result.reply_size);
  close_upstream(task);
  task->is_open = false;
}

/* Turns away a query that is malformed, or that the cache does not deal in, with a bare header. */
static void refuse(struct Task* task, uint8_t rcode) {
  memset(reply, 0, HEADER_SIZE);
  memcpy(reply, task->query, 3);
  reply[2] = (reply[2] & 0x79) | 0x80;
  reply[3] = rcode;
  send_reply(task, HEADER_SIZE);
}

static void open_task(struct Task* task, larder_status status) {
  task->is_open = true;
  task->started_ms = now_ms();
  task->upstream = -1;
  advance(task, status);
}

static void read_query(struct Task* task) {
  socklen_t client_size = sizeof task->client;
  const ssize_t size =
      recvfrom(listener, task->query, sizeof task->query, MSG_DONTWAIT, (struct sockaddr*)&task->client, &client_size);
  const bool is_response = task->query[2] & 0x80;
  if (size < HEADER_SIZE || is_response) return;

  task->request = (larder_request){.size = sizeof task->request,
                                   .flags = LARDER_CAN_REFRESH | LARDER_CAN_WAIT,
                                   .query = task->query,
                                   .query_size = (size_t)size,
                                   .client = (const struct sockaddr*)&task->client,
                                   .reply = reply,
                                   .reply_capacity = sizeof reply};
  task->result = (larder_result){.size = sizeof task->result};
  larder_status status = larder_find(cache, &task->request, &task->result);
  if (status == LARDER_OK) {
    send_reply(task, task->result.reply_size);
    if (!(task->result.flags & LARDER_REFRESH)) return;
    status = LARDER_MISS;
  } else if (status != LARDER_MISS && status != LARDER_WAIT) {
    enum { FORMERR = 1, NOTIMP = 4 };
    refuse(task, status == LARDER_MALFORMED ? FORMERR : NOTIMP);
    return;
  }
  open_task(task, status);
}

/* Renewals use only the second half of the tasks, which leaves the first to clients. */
static void start_renewals(void) {
  for (struct Task* task = tasks + MAX_TASKS / 2; task != tasks + MAX_TASKS; ++task) {
    if (task->is_open) continue;
    task->request.size = sizeof task->request;
    task->result.size = sizeof task->result;
    if (larder_renew(cache, task->query, &task->request, &task->result) != LARDER_MISS) return;
    open_task(task, LARDER_MISS);
  }
}

/* There is no TCP here, so a truncated response ends as a failure. */
static void read_response(struct Task* task) {
  static uint8_t response[LARDER_MAX_REPLY_SIZE];
  const ssize_t size = recv(task->upstream, response, sizeof response, 0);
  if (size >= 0 && (size < HEADER_SIZE || memcmp(response, task->upstream_id, 2) != 0)) return;
  const larder_status status =
      larder_finish(cache, &task->request, &task->result, size >= 0 ? response : NULL, (size_t)size);
  /* A response to another question or subnet is forged, and the true one may still come. */
  if (status != LARDER_MALFORMED) advance(task, status);
}

static void send_stale_answer(struct Task* task) {
  larder_request request = task->request;
  request.flags = LARDER_ACCEPT_STALE;
  larder_result result = {.size = sizeof result};
  if (larder_find(cache, &request, &result) == LARDER_OK) send_reply(task, result.reply_size);
}

static void check_clock(struct Task* task) {
  const int64_t age_ms = now_ms() - task->started_ms;
  if (task->upstream < 0) {
    advance(task, larder_poll(cache, &task->request, &task->result));
  } else if (age_ms >= GIVE_UP_AFTER_MS) {
    advance(task, LARDER_TIMED_OUT);
  } else if (age_ms >= STALE_AFTER_MS && task->request.reply != NULL) {
    send_stale_answer(task);
  }
}

static void serve(void) {
  for (int64_t maintained_ms = 0;;) {
    if (now_ms() - maintained_ms >= 1000) {
      larder_maintain(cache);
      maintained_ms = now_ms();
    }
    start_renewals();
    struct pollfd events[MAX_TASKS + 1];
    struct Task* owners[MAX_TASKS];
    struct Task* vacant = NULL;
    nfds_t count = 0;
    int timeout_ms = 50;
    for (struct Task* task = tasks; task != tasks + MAX_TASKS; ++task) {
      if (!task->is_open) {
        if (vacant == NULL) vacant = task;
        continue;
      }
      if (task->upstream < 0) timeout_ms = 1;
      owners[count] = task;
      events[count++] = (struct pollfd){.fd = task->upstream, .events = POLLIN};
    }
    /* A worker with no room leaves new queries to the others. */
    events[count] = (struct pollfd){.fd = vacant != NULL ? listener : -1, .events = POLLIN};
    poll(events, count + 1, timeout_ms);

    for (nfds_t i = 0; i < count; ++i) {
      if (events[i].revents != 0) read_response(owners[i]);
      if (owners[i]->is_open) check_clock(owners[i]);
    }
    if (vacant != NULL && events[count].revents != 0) read_query(vacant);
  }
}

/* The workers share the parent's socket, so the queries that wait in it outlive any of them. */
static void start_worker(void) {
  const pid_t parent = getpid();
  if (fork() != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) serve();
  _exit(1);
}

static bool parse_number(const char* text, unsigned long most, uint32_t* number) {
  char* end;
  const unsigned long value = strtoul(text, &end, 10);
  *number = (uint32_t)value;
  return end != text && *end == '\0' && value <= most;
}

static bool parse_address(const char* host, const char* port_text, struct sockaddr_in* address) {
  uint32_t port;
  if (!parse_number(port_text, UINT16_MAX, &port)) return false;
  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
  return inet_pton(AF_INET, host, &address->sin_addr) == 1;
}

static bool parse_flag(int flag, uint32_t* workers) {
  uint32_t seconds;
  switch (flag) {
    case 'w': return parse_number(optarg, MAX_WORKERS, workers) && *workers != 0;
    case 's':
      return parse_number(optarg, UINT32_MAX, &seconds) &&
             larder_set_option(cache, LARDER_SERVE_STALE, seconds) == LARDER_OK;
    case 't': return larder_set_tag(cache, optarg) == LARDER_OK;
    case 'e': return larder_set_option(cache, LARDER_CLIENT_SUBNETS, 1) == LARDER_OK;
    default: return false;
  }
}

int main(int argc, char** argv) {
  if (larder_open(NULL, &cache) != LARDER_OK) {
    fputs("cannot open the cache: check LARDER_DIR\n", stderr);
    return 1;
  }
  uint32_t workers = 4;
  bool is_usable = true;
  for (int flag; is_usable && (flag = getopt(argc, argv, "w:s:t:e")) != -1;) is_usable = parse_flag(flag, &workers);
  char** words = argv + optind;
  struct sockaddr_in local;
  if (!is_usable || argc - optind != 3 || !parse_address("127.0.0.1", words[0], &local) ||
      !parse_address(words[1], words[2], &upstream_address)) {
    fprintf(stderr, "usage: %s [-w WORKERS] [-s STALE_SECONDS] [-t TAG] [-e] PORT UPSTREAM_IPV4 UPSTREAM_PORT\n",
            argv[0]);
    return 2;
  }

  char upstreams[32];
  snprintf(upstreams, sizeof upstreams, "%s:%u", words[1], ntohs(upstream_address.sin_port));
  larder_set_upstreams(cache, upstreams);
  larder_set_option(cache, LARDER_PREFETCH_BUDGET, 30);
  listener = socket(AF_INET, SOCK_DGRAM, 0);
  if (bind(listener, (const struct sockaddr*)&local, sizeof local) != 0) {
    perror("cannot listen");
    return 1;
  }

  /* Each worker goes on with its copy of the handle. One that dies is replaced, and nothing else needs mending. */
  for (uint32_t i = 0; i < workers; ++i) start_worker();
  fputs("ready\n", stderr);
  while (wait(NULL) > 0) start_worker();
}
