#include "bench/programs/driver.hpp"

#include <iostream>
#include <sstream>
#include <thread>

#include "arena/support/base/error.hpp"
#include "bench/programs/heap.hpp"
#include "bench/programs/lookups.hpp"

namespace larder::bench {
namespace {

class Driver {
 public:
  Driver(CacheAdapter& adapter, Shape shape, std::string directory)
      : adapter_(adapter), shape_(shape), directory_(std::move(directory)), lookups_(adapter, shape) {}

  Figures execute(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    const std::vector<double> numbers(std::istream_iterator<double>(words), {});
    const auto is = [&](std::string_view name, std::size_t arguments) {
      return command == name && numbers.size() == arguments && words.eof();
    };
    if (is("singly", 1)) return lookups_.run(LookupMode::singly, numbers[0]);
    if (is("overlapped", 1)) return lookups_.run(LookupMode::overlapped, numbers[0]);
    if (is("batched", 1)) return lookups_.run(LookupMode::batched, numbers[0]);
    if (is("survey", 0)) return lookups_.survey(directory_);
    if (is("heap", 0)) return heap();
    if (numbers.size() >= 2 && numbers[0] >= 0 && numbers[1] >= 1) {
      const auto first = static_cast<EntryNumber>(numbers[0]);
      const auto count = static_cast<std::uint64_t>(numbers[1]);
      if (is("fill", 2)) return fill(first, count);
      if (is("insert", 2)) return insert(first, count);
      if (is("stream", 4)) return stream(first, count, numbers[2], numbers[3]);
      if (is("among", 2)) {
        lookups_.choose_among(first, count);
        return {};
      }
    }
    throw Error("cannot follow '" + line + "'; see --help for the commands");
  }

 private:
  void store(EntryNumber entry) {
    std::array<std::uint8_t, kResponseRoom> response;
    adapter_.store({response.data(), write_response(shape_, entry, response.data())});
  }

  static Figures rate(std::uint64_t count, const Stopwatch& clock) {
    const double per_second = per(count, clock.seconds());
    return Figures().add("inserts", count).add("per_second", per_second);
  }

  Figures fill(EntryNumber first, std::uint64_t count) {
    const Stopwatch clock;
    for (std::uint64_t i = 0; i < count; ++i) store(first + i);
    adapter_.flush();
    return rate(count, clock);
  }

  Figures insert(EntryNumber first, std::uint64_t count) {
    std::vector<std::size_t> starts(count + 1);
    for (std::uint64_t i = 0; i < count; ++i) starts[i + 1] = starts[i] + response_bytes(shape_, first + i);
    std::vector<std::uint8_t> responses(starts.back() + kResponseRoom);
    for (std::uint64_t i = 0; i < count; ++i) write_response(shape_, first + i, &responses[starts[i]]);

    const HeapCounts before = heap_counts();
    const Stopwatch clock;
    for (std::uint64_t i = 0; i < count; ++i) adapter_.store({&responses[starts[i]], &responses[starts[i + 1]]});
    adapter_.flush();
    const std::uint64_t allocations = heap_counts().allocations - before.allocations;
    return rate(count, clock).add("allocations", per(allocations, count));
  }

  Figures stream(EntryNumber first, std::uint64_t count, double per_second, double seconds) {
    const Stopwatch clock;
    const auto total = static_cast<std::uint64_t>(per_second * seconds);
    for (std::uint64_t done = 0; done < total; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
      const auto due = std::min(total, static_cast<std::uint64_t>(per_second * clock.seconds()));
      for (; done < due; ++done) store(first + streamed_++ % count);
    }
    adapter_.flush();
    return rate(total, clock);
  }

  [[nodiscard]] Figures heap() const {
    const HeapCounts counts = heap_counts();
    return Figures().add("live_bytes", counts.live_bytes).add("spare_table_bytes", adapter_.spare_table_bytes());
  }

  CacheAdapter& adapter_;
  Shape shape_;
  std::string directory_;
  LookupTimer lookups_;
  std::uint64_t streamed_ = 0;  // Each `stream` command starts where the last one stopped.
};

}  // namespace

void drive(CacheAdapter& adapter, Shape shape, const std::string& directory, const std::vector<std::string>& commands) {
  Driver driver(adapter, shape, directory);
  for (const std::string& command : commands) driver.execute(command).print();
  if (!commands.empty()) return;
  for (std::string line; std::getline(std::cin, line);) driver.execute(line).print();
}

}  // namespace larder::bench
