#include "arena/support/daemon/flags.hpp"
#include "arena/support/daemon/units.hpp"
#include "bench/programs/chase.hpp"
#include "bench/programs/choices.hpp"
#include "bench/programs/driver.hpp"
#include "bench/programs/heap.hpp"
#include "bench/programs/network.hpp"
#include "bench/programs/simulate.hpp"
#include "bench/programs/waits.hpp"
#include "bench/programs/xdp.hpp"

namespace larder::bench {
namespace {

struct Flags {
  Shape shape = Shape::reference;
  LoadOptions load;
  WaitOptions waits;
  std::string kind;
  std::string path;
  std::vector<std::string> commands;
  std::size_t capacity = 4'000'000;
  bool small_pages = false;
  std::string size = "64M";
};

std::unique_ptr<CacheAdapter> open_adapter(const Flags& flags) {
  if (flags.kind == "larder") return open_larder(flags.path);
  if (flags.kind == "lmdb") return open_lmdb(flags.path, flags.capacity);
  if (flags.kind == "redis") return connect_redis(flags.path);
  if (flags.kind == "memcached") return connect_memcached(flags.path);
  return make_layout(flags.kind.back() - '0', flags.capacity);
}

void add_cache_commands(CLI::App& app, Flags& flags) {
  CLI::App& cache = *app.add_subcommand("cache", "Time one cache's inserts and lookups");
  cache.add_option("kind", flags.kind)
      ->required()
      ->check(CLI::IsMember(
          {"larder", "step0", "step1", "step2", "step3", "step4", "step5", "lmdb", "redis", "memcached"}));
  cache.add_option("commands", flags.commands, "With none, they are read from standard input");
  cache.add_option("--path", flags.path, "larder's directory, LMDB's file, or a server's Unix socket");
  cache.add_option("--capacity", flags.capacity, "The entries that a layout or LMDB has room for")
      ->check(CLI::PositiveNumber);
  cache.add_flag("--small-pages", flags.small_pages, "Keep this program's heap off huge pages");
  add_shape(cache, flags.shape);
  cache.footer(std::string(kDriverCommands));
  cache.callback([&] {
    use_huge_pages(!flags.small_pages);
    drive(*open_adapter(flags), flags.shape, flags.path, flags.commands);
  });

  CLI::App& chase = *app.add_subcommand("chase", "Time a DRAM miss, for the seconds on each line of standard input");
  chase.add_option("--size", flags.size, "The memory to range over");
  chase.callback([&] { chase_pointers(program::parse_size(flags.size)); });
}

void add_network_commands(CLI::App& app, LoadOptions& options) {
  CLI::App& load = *app.add_subcommand("load", "Send queries to a port, and check the replies");
  load.add_option("port", options.port)->required();
  load.add_option("--host", options.host, "The server's IPv4 address [127.0.0.1]");
  add_shape(load, options.shape);
  add_order(load, options.trace.order);
  load.add_option("--first", options.trace.first, "The first entry of the range to ask about");
  load.add_option("--names", options.trace.names, "The size of that range")->required()->check(CLI::PositiveNumber);
  load.add_option("--one-time", options.trace.one_time_share, "The share of queries for names that never recur");
  load.add_option("--first-step", options.first_step, "Where in the trace to start");
  load.add_option("--queries", options.queries, "Stop after this many");
  load.add_option("--seconds", options.seconds, "Stop after this long");
  load.add_option("--outstanding", options.outstanding)->check(CLI::Range(std::size_t{1}, kMaxOutstanding));
  load.add_option("--stale-ttl", options.stale_ttl, "The TTL that a stale reply may have");
  load.add_flag("--echo", options.echo, "The server is the echo");
  load.callback([&] { generate_load(options); });

  CLI::App& upstream = *app.add_subcommand("upstream", "Answer the workload's names; print counts for each input line");
  upstream.add_option("port", options.port)->required();
  add_shape(upstream, options.shape);
  upstream.callback([&] { serve_upstream(options.port, options.shape); });

  CLI::App& echo = *app.add_subcommand("echo", "Send each datagram back");
  echo.add_option("port", options.port)->required();
  echo.callback([&] { serve_echo(options.port); });
}

void add_waits_command(CLI::App& app, WaitOptions& options) {
  CLI::App& waits = *app.add_subcommand("waits", "Be a resolver's upstream and clients; count the queries that wait");
  waits.add_option("port", options.upstream_port, "The upstream's port")->required();
  add_shape(waits, options.shape);
  waits.add_option("--names", options.names)->check(CLI::PositiveNumber);
  waits.add_option("--rate", options.rate, "Queries a second")->check(CLI::PositiveNumber);
  waits.add_option("--round-seconds", options.round_seconds)->check(CLI::PositiveNumber);
  waits.add_option("--stale-ttl", options.stale_ttl, "The TTL that a stale reply may have");
  waits.add_flag("--upstream-is-cache", options.upstream_is_cache, "The upstream counts its TTLs down");
  waits.footer("The input line 'PORT ROUNDS' starts the queries. Any other line prints the upstream's counts.");
  waits.callback([&] { count_waits(options); });
}

int run_bench(int argc, char** argv) {
  CLI::App app("The timed parts of larder's benchmark. Each prints JSON; ./dev bench runs them all.", "larder-bench");
  app.require_subcommand(1);
  Flags flags;
  add_cache_commands(app, flags);
  add_simulation_commands(app);
  add_network_commands(app, flags.load);
  add_waits_command(app, flags.waits);
  add_xdp_commands(app);
  return program::parse_flags(app, argc, argv).value_or(0);
}

}  // namespace
}  // namespace larder::bench

int main(int argc, char** argv) {
  return larder::program::run_program("larder-bench", 1, [&] { return larder::bench::run_bench(argc, argv); });
}
