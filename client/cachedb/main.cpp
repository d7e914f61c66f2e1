#include <csignal>

#include "arena/support/daemon/flags.hpp"
#include "client/cachedb/server.hpp"

namespace larder::cachedb {
namespace {

int serve(const arena::CacheDir& directory, const std::string& where) {
  program::raise_descriptor_limit();
  program::EventLoop loop;
  bool stopping = false;
  const program::SignalWatch terminated(loop, SIGTERM, [&] { stopping = true; });
  const program::SignalWatch interrupted(loop, SIGINT, [&] { stopping = true; });

  const Listener listener(where);
  Store store(directory);
  Server server(loop, listener, store);
  program::never_wait_for_log();
  program::log("ready on {}", where);
  program::notify_service_manager("READY=1");

  while (!stopping) loop.run_once();

  program::notify_service_manager("STOPPING=1");
  if (store.handle().connected() && !store.handle().flush(std::chrono::seconds(1))) {
    program::log("larderd is not responding, so the last answers may not be stored");
  }
  return 0;
}

int run(int argc, const char* const* argv) {
  CLI::App app("Keeps the answers of Unbound's cachedb module in larder, by speaking the Redis protocol to it.",
               "larder-cachedb");
  std::string directory;
  std::string where;
  program::add_common_flags(app, directory);
  app.add_option("--listen", where, "A Unix socket's path, or a loopback address and port")
      ->type_name("PATH|ADDR:PORT")
      ->required();
  app.footer(
      "Examples:\n"
      "  larder-cachedb --listen /run/larder/cachedb.sock\n"
      "  larder-cachedb --listen 127.0.0.1:6379");
  if (const auto exit_code = program::parse_flags(app, argc, argv)) return *exit_code;
  return serve(arena::CacheDir(directory), where);
}

}  // namespace
}  // namespace larder::cachedb

int main(int argc, char** argv) {
  return larder::program::run_program("larder-cachedb", 1, [&] { return larder::cachedb::run(argc, argv); });
}
