#pragma once

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <cstdlib>
#include <functional>

#include "arena/scan/verify.hpp"
#include "arena/support/base/fd.hpp"
#include "reliability/specimens.hpp"
#include "server/host/arena_file.hpp"
#include "server/store/store.hpp"

namespace larder::reliability {

inline constexpr Time kStart = kBootTime + 100;

// Returns how many times longer than in CI the seeded tests run.
[[nodiscard]] inline unsigned soak_factor() {
  const char* factor = std::getenv("LARDER_SOAK_FACTOR");
  return factor != nullptr ? std::max(std::stoi(factor), 1) : 1;
}

using Image = std::vector<std::uint8_t>;

// Maps each specimen's id to the version that readers find.
using Contents = std::vector<std::optional<std::uint32_t>>;

// This arena has 1 KiB segments, so a few hundred inserts reuse them all. It is mapped twice, as by a server and a
// reader.
class TinyArena {
 public:
  static constexpr std::size_t kBytes = 24 * kKiB;
  static constexpr std::uint32_t kIds = 400;  // The arena holds about a third of these.

  explicit TinyArena(std::uint64_t seed) : superblock_(arena::make_superblock({kBytes, 10}, seed, {})) {
    const Fd fd(memfd_create("tiny-arena", MFD_CLOEXEC));
    REQUIRE(ftruncate(fd.get(), kBytes) == 0);
    for (MutableBytes* view : {&memory_, &reader_memory_}) {
      *view = {static_cast<std::uint8_t*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0)),
               kBytes};
    }
    server::format_arena(arena());
  }
  TinyArena(const TinyArena&) = delete;
  TinyArena& operator=(const TinyArena&) = delete;
  ~TinyArena() {
    munmap(memory_.data(), kBytes);
    munmap(reader_memory_.data(), kBytes);
  }

  [[nodiscard]] MutableBytes memory() const { return memory_; }
  [[nodiscard]] MutableBytes reader_memory() const { return reader_memory_; }
  [[nodiscard]] arena::Arena arena() const { return {memory_, superblock_}; }
  [[nodiscard]] arena::Arena reader_arena() const { return {reader_memory_, superblock_}; }

  [[nodiscard]] Image image() const { return {memory_.data(), memory_.data() + kBytes}; }
  void load(const Image& image) const { copy_bytes(memory_.data(), image); }

  // Fails the test if an entry is not whole.
  [[nodiscard]] Contents contents() const {
    static arena::EntryBuffer buffer;
    static std::vector<std::string> keys;
    while (keys.size() < kIds) keys.push_back(specimens::key(static_cast<std::uint32_t>(keys.size())));
    const arena::Arena arena = reader_arena();
    Contents found(kIds);
    for (std::uint32_t id = 0; id < kIds; ++id) {
      const Bytes key = text_bytes(keys[id]);
      if (!arena::find(arena, key, arena.hash(key), buffer)) continue;
      found[id] = specimens::version_of(buffer.entry().fields());
      if (!found[id]) FAIL("a reader got a wrong answer for specimen ", id);
    }
    return found;
  }

  void require_sound() const {
    const arena::Findings findings = arena::verify(reader_arena());
    if (findings.faults != 0) FAIL(findings.examples.front());
  }

 private:
  arena::Superblock superblock_;
  MutableBytes memory_;
  MutableBytes reader_memory_;
};

[[nodiscard]] inline std::size_t count_of(const Contents& contents) {
  return std::ranges::count_if(contents, [](const auto& version) { return version.has_value(); });
}

}  // namespace larder::reliability
