#include "bench/programs/simulate.hpp"

#include "arena/support/daemon/units.hpp"
#include "bench/programs/choices.hpp"
#include "bench/programs/figures.hpp"
#include "bench/simulation/patterns.hpp"
#include "bench/simulation/simulation.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::bench {
namespace {

struct SimulationFlags {
  Shape shape = Shape::reference;
  std::string path;
  std::string size = "64M";
  std::uint32_t rate = 5000;
  unsigned turnovers = 12;
  bool only_recursive = false;
  EntryNumber entry = 0;
  std::string pattern;
};

void add_pattern_commands(CLI::App& app, SimulationFlags& flags) {
  CLI::App& pattern = *app.add_subcommand("pattern", "Compare hit ratios with those of textbook caches");
  pattern.add_option("name", flags.pattern)->required()->check(CLI::IsMember(pattern_names()));
  pattern.add_option("--size", flags.size);
  pattern.callback([&] {
    const Comparison compared = compare_policies(flags.pattern, program::parse_size(flags.size));
    const auto [at_half, larder, at_twice] = compared.larder;
    Figures()
        .add("entries", compared.entries)
        .add("larder", larder)
        .add("lru", compared.lru)
        .add("s3_fifo", compared.s3_fifo)
        .add("unbounded", compared.unbounded)
        .add("at_half", at_half)
        .add("at_twice", at_twice)
        .add("estimated_at_half", compared.estimated.front())
        .add("estimated_at_twice", compared.estimated.back())
        .print();
  });

  CLI::App& learning = *app.add_subcommand("learn", "Ask a full arena for a new set, and flood one with new names");
  learning.add_option("--size", flags.size);
  learning.callback([&] {
    const std::size_t bytes = program::parse_size(flags.size);
    const std::vector<double> passes = learn_new_set(bytes, 0.15, 11);
    Figures()
        .add("from_fourth_pass", *std::min_element(passes.begin() + 3, passes.end()))
        .add("left_after_once", survive_flood(bytes, 1, 0))
        .add("left_after_twice", survive_flood(bytes, 2, 0))
        .print();
  });
}

}  // namespace

void add_simulation_commands(CLI::App& app) {
  static SimulationFlags flags;  // The callbacks run after this function has returned.
  add_pattern_commands(app, flags);

  CLI::App& fill = *app.add_subcommand("fill", "Fill an arena until its first eviction");
  fill.add_option("--size", flags.size);
  add_shape(fill, flags.shape);
  fill.callback([&] {
    const FullArena full = fill_until_eviction(flags.shape, program::parse_size(flags.size));
    Figures()
        .add("entries", full.entries)
        .add("arena_bytes", full.arena_bytes)
        .add("payload_bytes", full.payload_bytes)
        .add("blob_bytes", full.entry_bytes)
        .add("index_bytes", full.index_bytes)
        .print();
  });

  CLI::App& churning = *app.add_subcommand("churn", "Serve names with short TTLs, on a simulated clock");
  churning.add_option("--size", flags.size);
  churning.add_option("--rate", flags.rate, "Queries a simulated second")->check(CLI::PositiveNumber);
  churning.add_option("--turnovers", flags.turnovers)->check(CLI::PositiveNumber);
  churning.callback([&] {
    const ChurnResult churned = churn(program::parse_size(flags.size), flags.rate, flags.turnovers);
    Figures()
        .add("seconds", churned.seconds)
        .add("live_share", churned.live_share)
        .add("expired_share", churned.expired_share)
        .add("index_share", churned.index_share)
        .add("hit_ratio", churned.hit_ratio)
        .print();
  });

  CLI::App& real = *app.add_subcommand("real", "Encode recorded responses");
  real.add_option("file", flags.path, "Responses, each after a 2-byte length")->required();
  real.add_flag("--recursive", flags.only_recursive, "Only those from resolvers");
  real.callback([&] {
    const RecordedSizes all = encode_recorded(flags.path, flags.only_recursive);
    Figures().add("entries", all.entries).add("wire_bytes", all.wire_bytes).add("blob_bytes", all.entry_bytes).print();
  });

  CLI::App& questions = *app.add_subcommand("questions", "Print the first entries' questions, as dnsperf reads them");
  questions.add_option("count", flags.entry)->required();
  questions.callback([&] {
    for (EntryNumber entry = 0; entry < flags.entry; ++entry) {
      std::array<std::uint8_t, kQueryRoom> query;
      write_query(flags.shape, entry, query.data());
      const Bytes name = dns::leading_name(Bytes(query).subspan(dns::kHeaderBytes));
      fmt::print("{} TYPE{}\n", dns::name_text(name), dns::read16(name.data() + name.size()));
    }
  });

  CLI::App& name = *app.add_subcommand("name", "Print an entry's name");
  name.add_option("entry", flags.entry)->required();
  name.callback([&] {
    std::array<std::uint8_t, kQueryRoom> query;
    write_query(flags.shape, flags.entry, query.data());
    fmt::print("{{\"name\": \"{}\"}}\n", dns::name_text(dns::leading_name(Bytes(query).subspan(dns::kHeaderBytes))));
  });
}

}  // namespace larder::bench
