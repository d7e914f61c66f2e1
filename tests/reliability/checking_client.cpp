// This is a client for the system tests. It exits with 1, and says why, as soon as it sees a promise broken.
//
//   fill FIRST COUNT              stores those specimens
//   count FIRST COUNT             prints how many of them are cached
//   hit FIRST COUNT               the same, and reports the hits
//   fork FIRST COUNT              stores 2 * COUNT, half of them from a child on the inherited handle
//   work LEDGER SEAT SEATS ROOM   rewrites every SEATS-th specimen and reads them all, until SIGTERM; see Worker
//   flood ARENAS                  stores that many arenas' worth of random subdomains; see Flood
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <vector>

#include "arena/support/base/error.hpp"
#include "client/lib/answers/answer_cache.hpp"
#include "client/lib/dns/name.hpp"
#include "reliability/specimens.hpp"

namespace larder::reliability {
namespace {

constexpr std::chrono::seconds kTimeout(100);
constexpr Seconds kLongTtl = 86400;
// Hits do not wake the server, so a longer burst of them could lose its reports.
constexpr unsigned kReportBurst = 4096;

volatile std::sig_atomic_t stop_requested = 0;

void expect(bool holds, const char* complaint) {
  if (!holds) throw Error(complaint);
}

void store(cache::Handle& handle, std::uint32_t id, std::uint32_t version) {
  const std::string key = specimens::key(id);
  const std::string value = specimens::value(key, version);
  expect(handle.wait_for_room(kTimeout), "the ring stays full");
  expect(handle.insert({text_bytes(key), text_bytes(value), current_time() + kLongTtl}, handle.epoch()), "no arena");
}

std::optional<std::uint32_t> fetch(cache::Handle& handle, std::uint32_t id, bool report) {
  const std::string key = specimens::key(id);
  const arena::KeyHash hash = handle.hash(text_bytes(key));
  const arena::Entry* entry = handle.find(text_bytes(key), hash, current_time());
  if (!entry) return std::nullopt;
  const std::optional<std::uint32_t> version = specimens::version_of(entry->fields());
  expect(version.has_value(), "a wrong answer");
  if (report) handle.count_hit(hash);
  return version;
}

void flush(cache::Handle& handle) { expect(handle.flush(kTimeout), "the server does not take what is queued"); }

void fill(cache::Handle& handle, std::uint32_t first, std::uint32_t count) {
  for (std::uint32_t id = first; id < first + count; ++id) store(handle, id, 1);
  flush(handle);
}

void print_count(cache::Handle& handle, std::uint32_t first, std::uint32_t count, bool report) {
  expect(handle.arena() != nullptr, handle.last_error().c_str());
  std::uint32_t found = 0;
  for (std::uint32_t i = 1; i <= count; ++i) {
    found += fetch(handle, first + i - 1, report) ? 1 : 0;
    if (report && (i % kReportBurst == 0 || i == count)) flush(handle);
  }
  std::printf("%u\n", found);
}

void fill_with_child(cache::Handle& handle, std::uint32_t first, std::uint32_t count) {
  store(handle, first, 1);
  const pid_t child = fork();
  fill(handle, child == 0 ? first + count : first, count);
  if (child == 0) _exit(0);
  int status = 0;
  expect(waitpid(child, &status, 0) == child && status == 0, "the child failed");
}

// The ledger is a file that outlives the workers: each seat's count of lookups, then for each specimen the last version
// that the server acknowledged. No reader may find an older one, nor a miss if the arena has room for them all.
class Worker {
 public:
  Worker(cache::Handle& handle, const std::string& ledger, std::uint32_t seat, std::uint32_t seats, bool has_room)
      : handle_(handle), seat_(seat), seats_(seats), has_room_(has_room) {
    const Fd fd(open(ledger.c_str(), O_RDWR));
    struct stat status = {};
    expect(fd && fstat(fd.get(), &status) == 0, "there is no ledger");
    void* memory = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
    const std::span words(static_cast<std::atomic<std::uint64_t>*>(memory), status.st_size / sizeof(std::uint64_t));
    lookups_ = &words[seat];
    versions_ = words.subspan(seats);
  }

  void run() {
    std::signal(SIGTERM, [](int) { stop_requested = 1; });
    while (stop_requested == 0) {
      if (pending_.empty()) write_some();
      read_some();
      if (!handle_.flush(std::chrono::milliseconds(2))) continue;
      for (const auto& [id, version] : std::exchange(pending_, {})) versions_[id] = version;
    }
  }

 private:
  static constexpr unsigned kBatch = 100;

  void write_some() {
    for (unsigned i = 0; i < kBatch; ++i) {
      const auto id = static_cast<std::uint32_t>(random_.next() % (versions_.size() / seats_) * seats_ + seat_);
      store(handle_, id, pending_[id] = static_cast<std::uint32_t>(versions_[id] + 1));
    }
  }

  void read_some() {
    for (unsigned i = 0; i < kBatch; ++i) {
      const auto id = static_cast<std::uint32_t>(random_.next() % versions_.size());
      const std::uint64_t acknowledged = versions_[id];
      const std::optional<std::uint32_t> found = fetch(handle_, id, i % 4 == 0);
      expect(found || acknowledged == 0 || !has_room_, "an entry was lost");
      expect(!found || *found >= acknowledged, "an old answer came back");
    }
    *lookups_ += kBatch;
  }

  cache::Handle& handle_;
  std::uint32_t seat_;
  std::uint32_t seats_;
  bool has_room_;
  std::atomic<std::uint64_t>* lookups_ = nullptr;
  std::span<std::atomic<std::uint64_t>> versions_;
  std::map<std::uint32_t, std::uint32_t> pending_;
  FastRandom random_;
};

// The hot set is a quarter of what the arena holds. Each of its names is in use when the flood starts, and is then
// asked for once for each arena-full of other inserts. Prints the share of them that hit, for each arena-full.
class Flood {
 public:
  void run(unsigned arenas) {
    cache::Handle& handle = cache_.handle();
    // Store entries until their sizes add up to more than the arena's.
    const std::size_t arena_full = handle.arena()->geometry().arena_bytes / store_new_name();
    const std::size_t hot_names = arena_full / 4;
    for (unsigned pass = 0; pass < 2; ++pass) {
      for (std::size_t name = 0; name < hot_names; ++name) {
        resolve_hot(name);
        if (name % kReportBurst == 0) flush(handle);
      }
      flush(handle);
    }
    for (unsigned round = 0; round < arenas; ++round) {
      std::size_t hits = 0;
      for (std::size_t name = 0; name < hot_names; ++name) {
        for (unsigned i = 0; i < 4; ++i) store_new_name();
        hits += resolve_hot(name) ? 1 : 0;
      }
      flush(handle);
      std::printf("%.4f\n", static_cast<double>(hits) / static_cast<double>(hot_names));
      std::fflush(stdout);
    }
  }

 private:
  void ask(std::uint64_t number, const char* zone) {
    std::string name = "\x0c............" + dns::parse_name(zone);
    for (unsigned i = 0; i < 12; ++i) name[1 + i] = static_cast<char>('a' + (number >> 4 * i & 15));
    lookup_.query = dns::Query::about(text_bytes(name), dns::Type::a);
    lookup_.out = message_;
    cache_.answer(lookup_);
  }

  // Stores an address for the last question. Returns the size of its entry.
  std::size_t store_answer() {
    constexpr std::array<std::uint8_t, 16> kRecord = {0xc0, 12, 0, 1, 0, 1, 0, 0, 0x0e, 0x10, 0, 4, 192, 0, 2, 1};
    const std::uint8_t* end = copy_bytes(&message_[dns::write_query(lookup_.query, message_.data())], kRecord);
    message_[2] |= 0x80;
    message_[7] = 1;
    expect(cache_.handle().wait_for_room(kTimeout), "the ring stays full");
    const dns::Stored stored = cache_.store(cache_.ticket(lookup_.query), {message_.data(), end}, current_time());
    expect(stored.queued, "an answer was not queued");
    return arena::entry_size({lookup_.key.bytes(), stored.encoded.value});
  }

  std::size_t store_new_name() {
    ask(++new_names_ * 0x9e3779b97f4a7c15U, "victim.example");
    return store_answer();
  }

  bool resolve_hot(std::size_t name) {
    ask(name, "wanted.example");
    if (lookup_.reply_bytes != 0) return true;
    store_answer();
    return false;
  }

  dns::AnswerCache cache_{arena::CacheDir(), {}};
  dns::Lookup lookup_;
  std::array<std::uint8_t, dns::kClassicUdpBytes> message_{};
  std::uint64_t new_names_ = 0;
};

void run(const std::vector<std::string>& words) {
  const auto number = [&](std::size_t at) { return static_cast<std::uint32_t>(std::stoul(words.at(at))); };
  const std::string& command = words.at(0);
  if (command == "flood") return Flood().run(number(1));
  cache::Handle handle{arena::CacheDir()};
  if (command == "fill") return fill(handle, number(1), number(2));
  if (command == "count" || command == "hit") return print_count(handle, number(1), number(2), command == "hit");
  if (command == "fork") return fill_with_child(handle, number(1), number(2));
  expect(command == "work", "no such command");
  Worker(handle, words.at(1), number(2), number(3), number(4) != 0).run();
}

}  // namespace
}  // namespace larder::reliability

int main(int argc, char** argv) {
  try {
    larder::reliability::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
