// A hit makes no system call, takes no lock, allocates nothing and never writes to the arena. Each detector is also
// shown to fire, on a miss or a store.
#include <larder/larder.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>

#include "tests/client/lib/dns/test_cache.hpp"

namespace {
std::size_t allocations = 0;
std::size_t locks = 0;
}  // namespace

// The linker sends all of the library's calls of these here. None has more than two arguments, each in a register.
// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define LARDER_COUNT_CALLS(function, counter)                     \
  extern "C" void* __real_##function(void*, void*);               \
  extern "C" void* __wrap_##function(void* first, void* second) { \
    ++counter;                                                    \
    return __real_##function(first, second);                      \
  }
LARDER_COUNT_CALLS(malloc, allocations)
LARDER_COUNT_CALLS(calloc, allocations)
LARDER_COUNT_CALLS(realloc, allocations)
LARDER_COUNT_CALLS(_Znwm, allocations)
LARDER_COUNT_CALLS(_Znam, allocations)
LARDER_COUNT_CALLS(pthread_mutex_lock, locks)
LARDER_COUNT_CALLS(pthread_mutex_trylock, locks)
LARDER_COUNT_CALLS(pthread_rwlock_rdlock, locks)
LARDER_COUNT_CALLS(pthread_rwlock_wrlock, locks)
LARDER_COUNT_CALLS(pthread_spin_lock, locks)
LARDER_COUNT_CALLS(__cxa_guard_acquire, locks)
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

namespace larder::test {
namespace {

// Plain, signed and negative entries, asked singly and in a batch, so many times that the ring fills with reports.
class Hits {
 public:
  Hits() {
    const std::vector<Message> responses = {
        {"a.example.com. A", {"a.example.com. 300 A 192.0.2.1", "a.example.com. 300 A 192.0.2.2"}, {}, {}, 0, "do"},
        {"b.example.com. MX",
         {"b.example.com. 300 MX 1 a.example.com.", signature("b.example.com.", "MX")},
         {},
         {},
         0,
         "do"},
        {"c.example.com. A", {}, {kSoa}, {}, 3, "do"}};
    for (std::size_t i = 0; i < lookups_.size(); ++i) {
      cache.store(responses[i]);
      queries_[i] = query_of({.question = responses[i].question, .flags = "do"});
      lookups_[i].out = replies_[i];
    }
    REQUIRE(larder_open(cache.server().directory().path().c_str(), &api_) == LARDER_OK);
    REQUIRE(larder_put(api_, LARDER_NO_TICKET, "keys", "k", 1, "v", 1, 300) == LARDER_OK);
    REQUIRE(larder_flush(api_, 30'000) == LARDER_OK);
    // Nothing can depend on the server, or on a lock that it holds.
    cache.server().process().pause();
  }

  Hits(const Hits&) = delete;
  ~Hits() { larder_close(api_); }

  // A forked child needs rings of its own.
  void maintain() {
    cache.answers().handle().maintain();
    larder_maintain(api_);
  }

  bool run() {
    bool all_hit = true;
    for (int round = 0; round < 10000; ++round) {
      for (std::size_t i = 0; i < lookups_.size(); ++i) {
        all_hit &= dns::parse_query(queries_[i], lookups_[i].query) == dns::Rcode::noerror;
        cache.answers().answer({&lookups_[i], 1}, now_);
        all_hit &= lookups_[i].reply_bytes != 0;
      }
      cache.answers().answer(lookups_, now_);
      for (const dns::Lookup& lookup : lookups_) all_hit &= lookup.reply_bytes != 0;
      all_hit &= run_c_api();
    }
    return all_hit;
  }

  TestCache cache;

 private:
  bool run_c_api() {
    larder_request by_name{.size = sizeof by_name,
                           .flags = LARDER_CAN_REFRESH | LARDER_CAN_WAIT,
                           .name = "a.example.com",
                           .type = 1,
                           .reply = replies_[0].data(),
                           .reply_capacity = replies_[0].size()};
    std::array requests{by_name, by_name};
    requests[1].query = queries_[1].data();
    requests[1].query_size = queries_[1].size();
    std::array<larder_result, 2> results{{{.size = sizeof(larder_result)}, {.size = sizeof(larder_result)}}};
    larder_value value;
    return larder_find(api_, &by_name, results.data()) == LARDER_OK &&
           larder_find_batch(api_, requests.data(), results.data(), 2) == 2 &&
           larder_get(api_, "keys", "k", 1, &value) == LARDER_OK;
  }

  larder_cache* api_ = nullptr;
  Time now_ = current_time();
  std::array<Wire, 3> queries_;
  std::array<dns::Lookup, 3> lookups_;
  std::array<std::array<std::uint8_t, 512>, 3> replies_{};
};

// Runs `body` in a child that the kernel kills at its first system call.
int run_without_system_calls(Hits& hits, const std::function<bool()>& body) {
  return Child([&] {
           hits.maintain();
           std::array<sock_filter, 4> program = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)}};
           const sock_fprog filter{program.size(), program.data()};
           prctl(PR_SET_DUMPABLE, 0);
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
           if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 2;
           return static_cast<int>(syscall(SYS_exit_group, body() ? 0 : 1));
         })
      .wait();
}

TEST_CASE("a hit makes no system call") {
  Hits hits;
  CHECK(run_without_system_calls(hits, [&] { return hits.run(); }) == 0);
  CHECK(run_without_system_calls(hits, [&] { return hits.maintain(), true; }) == -SIGSYS);
}

TEST_CASE("a hit allocates nothing and takes no lock") {
  Hits hits;
  allocations = locks = 0;
  const bool all_hit = hits.run();
  const std::pair during_hits(allocations, locks);
  CHECK(all_hit);
  CHECK(during_hits.first == 0);
  CHECK(during_hits.second == 0);

  const cache::Handle another(hits.cache.server().directory());
  CHECK(allocations > 0);
  CHECK(locks > 0);
}

TEST_CASE("a client's mapping is read-only, so a hit can neither write to the arena nor hold a lock in it") {
  Hits hits;
  std::ifstream maps("/proc/self/maps");
  Lines permissions;
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(hits.cache.server().directory().arena()))
      permissions.push_back(line.substr(line.find(' ') + 1, 4));
  }
  CHECK(permissions == Lines{"r--s"});
}

}  // namespace
}  // namespace larder::test
