// Defines the command line. The man pages and the shell completion are generated from its help texts.
#include <functional>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/flags.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    add_shared_flags(app_);
    app_.require_subcommand(0, 1);
    app_.footer(R"(Examples:
  larder get www.example.com
  larder purge example.com --subtree
  larder dump --help

Exit codes:
  0  success
  1  a miss, damage in the arena or in a file, or a problem that doctor found
  2  an error)");
    add_stats();
    add_segments();
    add_top();
    add_get();
    add_dump();
    add_load();
    add_purge();
    add_snapshots();
    add_checks();
  }

  int run(int argc, const char* const* argv) {
    if (const auto exit_code = program::parse_flags(app_, argc, argv)) return *exit_code;
    if (!chosen_) throw Error("name a command, such as 'larder stats'; 'larder --help' lists them");
    Output out;
    const Exit exit = chosen_({arena::CacheDir(directory_), json_, out, TypedCommand(argc, argv)});
    out.flush();
    return static_cast<int>(exit);
  }

 private:
  using Command = std::function<Exit(const Context&)>;

  struct Help {
    std::string name;
    std::string summary;
    std::string details;  // The details end with the examples.
    std::string exit_1;   // This says what exit code 1 means, if the command uses it.
  };

  void add_shared_flags(CLI::App& app) {
    program::add_common_flags(app, directory_);
    app.set_version_flag("--version", "larder " + std::string(program::version()));
    app.add_flag("--json", json_, "Print JSON, one object a line");
  }

  CLI::App& add_command(const Help& help, Command command) {
    CLI::App& app = *app_.add_subcommand(help.name, help.summary);
    add_shared_flags(app);
    app.footer(fmt::format("{}\n\nExit codes:\n  0  success\n{}  2  an error", help.details,
                           help.exit_1.empty() ? "" : "  1  " + help.exit_1 + "\n"));
    app.callback([this, command = std::move(command)] { chosen_ = command; });
    return app;
  }

  static CLI::Option* add_text(CLI::App& app, const std::string& name, std::optional<std::string>& value,
                               const std::string& type, const std::string& help) {
    const auto set = [&value](const std::string& text) { value = text; };
    return app.add_option_function<std::string>(name, set, help)->type_name(type);
  }

  static void add_number(CLI::App& app, const std::string& name, std::optional<std::uint32_t>& value,
                         const std::string& help) {
    const auto set = [&value, name](const std::string& text) {
      value = parse_number(text, UINT32_MAX, "a number for " + name);
    };
    app.add_option_function<std::string>(name, set, help)->type_name("N");
  }

  static void add_filters(CLI::App& app, Selection& selection) {
    add_text(app, "name", selection.name, "NAME", "Only this name");
    app.add_flag("--subtree", selection.subtree, "Also every name below NAME, and below each name in --mentions");
    app.add_option("--mentions", selection.mentions, "Only entries with a record that has this; repeat it for several")
        ->type_name("NAME|ADDRESS|CIDR")
        ->allow_extra_args(false);
    app.add_option("--type", selection.types, "Only questions of this type; repeat it, or list several with commas")
        ->type_name("TYPE")
        ->allow_extra_args(false)
        ->delimiter(',');
    add_text(app, "--tag", selection.tag, "TAG", "Only entries with this tag; '' for those with none");
    app.add_flag("--denials", selection.denials, "Only NXDOMAIN and NODATA answers");
  }

  static void add_space(CLI::App& app, std::optional<std::string>& space) {
    add_text(app, "--space", space, "SPACE", "No answers, but the values that programs keep in this space");
  }

  void add_stats() {
    CLI::App& app = add_command({"stats", "Show counters, where each byte goes, histograms and clients",
                                 R"(In a large cache, the histograms come from a sample, and the output says so.

Examples:
  larder stats
  larder stats --json | jq .hits)"},
                                [this](const Context& context) { return run_stats(context, full_stats_); });
    app.add_flag("--full", full_stats_, "Count every entry, however long that takes");
  }

  void add_segments() {
    add_command({"segments", "List the arena's segments and draw a map of them", R"(Examples:
  larder segments
  larder segments --json | jq '.segments[3]')"},
                run_segments);
  }

  void add_top() {
    CLI::App& app =
        add_command({"top", "Watch rates, upstreams, failing zones, and the busiest names and clients",
                     R"(On a terminal it runs until you type q. Otherwise, or with --json, it prints one frame.

Examples:
  larder top
  larder top --json --frames 0 --interval 10s)"},
                    [this](const Context& context) { return run_top(context, top_); });
    app.add_option("--interval", top_.interval, "The time between frames [1s]")->type_name("TIME");
    add_number(app, "--frames", top_.frames, "Print N frames one after another; 0 for no end");
  }

  void add_get() {
    CLI::App& app =
        add_command({"get", "Show every variant that is cached for a name",
                     R"(Looking counts as no hit. A name may be in any case, or in Unicode, and needs no final dot.

Examples:
  larder get www.example.com
  larder get example.com MX --explain)",
                     "a miss: nothing is cached, or only stale answers"},
                    [this](const Context& context) { return run_get(context, get_); });
    add_text(app, "name", get_.selection.name, "NAME", "The name")->required();
    app.add_option_function<std::string>(
           "type", [this](const std::string& type) { get_.selection.types = {type}; }, "The type of the question [all]")
        ->type_name("TYPE");
    add_text(app, "--tag", get_.selection.tag, "TAG", "Only entries with this tag; '' for those with none");
    app.add_flag("--explain", get_.explain, "Show each entry's bytes, field by field");
    app.add_flag("--full")->description("Has no effect: every variant is always shown");
  }

  void add_dump() {
    CLI::App& app =
        add_command({"dump", "Print the cache, or a part of it",
                     R"(Text and JSON load back whole, with their TTLs aged. A wire dump has no tags and no times.

Examples:
  larder dump example.com --subtree --type A,AAAA
  larder dump --mentions 192.0.2.0/24
  larder dump --rcode NXDOMAIN --json | jq -r .name
  larder dump | gzip > cache.txt.gz)",
                     "some entries were malformed, and are left out"},
                    [this](const Context& context) { return run_dump(context, dump_); });
    add_filters(app, dump_.selection);
    add_text(app, "--rcode", dump_.selection.rcode, "RCODE", "Only answers with this rcode, such as NXDOMAIN");
    add_number(app, "--segment", dump_.selection.segment, "Only entries in this segment");
    add_space(app, dump_.space);
    app.add_option("--format", dump_.format, "The form of the output [text]")->type_name("text|json|wire");
  }

  void add_load() {
    CLI::App& app =
        add_command({"load", "Store the answers in a dump, a zone file or a capture",
                     R"(It knows by content: larder's own dumps, DNS responses that each follow a 2-byte length,
zone files, Unbound's dump_cache, BIND's dumpdb, pcap and pcapng, and any of them
gzipped. It returns once all is stored, and says what it skipped and why.

Examples:
  larder load cache.txt.gz
  unbound-control dump_cache | larder load -
  larder load --no-aging yesterday.pcap)",
                     "a part of the file could not be read; the rest is stored"},
                    [this](const Context& context) { return run_load(context, load_); });
    app.add_option("file", load_.path, "The file; - for standard input")->type_name("FILE")->required();
    add_text(app, "--origin", load_.origin, "NAME", "The origin of a zone file that has no $ORIGIN");
    add_text(app, "--tag", load_.tag, "TAG", "Store every answer under this tag");
    app.add_flag("--no-aging", load_.no_aging, "Take TTLs as written, however old the dump or the capture is");
  }

  void add_purge() {
    CLI::App& app =
        add_command({"purge", "Remove entries for good, and count them",
                     R"(An entry goes if it meets every condition. Neither an answer in flight nor the server's
snapshot brings it back. On a host that shares answers through Valkey, only a purge with
--fleet lasts. That takes names or --all, and no other condition.

Examples:
  larder purge www.example.com
  larder purge --mentions cdn.example.net --unbound /run/unbound.ctl
  larder purge example.com --subtree --denials --dry-run
  larder purge example.com --subtree --fleet
  larder purge --from names.txt
  larder purge --all)"},
                    [this](const Context& context) { return run_purge(context, purge_); });
    add_filters(app, purge_.selection);
    add_text(app, "--from", purge_.list_path, "FILE", "The names in this file, one a line; - for standard input");
    add_space(app, purge_.space);
    app.add_flag("--all", purge_.all, "Every entry");
    app.add_flag("--dry-run", purge_.dry_run, "List the entries, and remove none");
    add_text(app, "--unbound", purge_.unbound_socket, "SOCKET",
             "First flush the upstream Unbound with this control socket");
    add_fleet_flags(app);
  }

  void add_fleet_flags(CLI::App& app) {
    valkey::Settings& valkey = purge_.valkey;
    CLI::Option* in_fleet = app.add_flag("--fleet", purge_.in_fleet, "From Valkey and every host that uses it too");
    const auto set_servers = [&valkey](const std::vector<std::string>& texts) {
      for (const std::string& text : texts)
        valkey.servers.push_back(net::Endpoint::parse(text, net::Endpoint::Service::valkey));
    };
    app.add_option_function<std::vector<std::string>>("--valkey", set_servers,
                                                      "As for larder-resolver [the one that it uses here]")
        ->type_name("ADDR:PORT")
        ->allow_extra_args(false)
        ->delimiter(',')
        ->needs(in_fleet);
    const auto add_file = [&](const std::string& name, std::string& path, const std::string& help) {
      app.add_option(name, path, help)->type_name("FILE")->needs(in_fleet);
    };
    add_file("--valkey-password-file", valkey.password_file, "Valkey's password [$LARDER_VALKEY_PASSWORD]");
    add_file("--valkey-ca-file", valkey.ca_file, "The certificates to trust for Valkey [the system's]");
    add_file("--valkey-cert-file", valkey.cert_file, "A certificate and key to show to Valkey");
  }

  void add_snapshots() {
    add_command({"snapshot", "Save the cache to a file",
                 R"(The file is replaced only once the new one is whole. larderd need not be running.

Examples:
  larder snapshot /var/tmp/cache.snapshot)"},
                [this](const Context& context) { return run_snapshot(context, argument_); })
        .add_option("file", argument_, "The file to write")
        ->type_name("FILE")
        ->required();
    add_command({"restore", "Add a snapshot's entries to the cache",
                 R"(TTLs are aged and heat is kept. What is cached already stays as it is.

Examples:
  larder restore /var/tmp/cache.snapshot)",
                 "the file is cut or damaged; its good blocks are restored"},
                [this](const Context& context) { return run_restore(context, argument_); })
        .add_option("file", argument_, "The snapshot")
        ->type_name("FILE")
        ->required();
    add_command({"resize", "Change the arena's size while it serves",
                 R"(Growing keeps every entry, and shrinking keeps the hottest. Both arenas exist for a moment.
If larderd is started with --size, change that too, or its next start undoes this.

Examples:
  larder resize 1.5GiB)"},
                [this](const Context& context) { return run_resize(context, argument_); })
        .add_option("size", argument_, "From 8M to 64G, such as 512M or 2g")
        ->type_name("SIZE")
        ->required();
  }

  void add_checks() {
    add_command({"verify", "Check the index and every entry", R"(It works on a live arena, and with larderd down.

Examples:
  larder verify)",
                 "the arena is damaged"},
                run_verify);
    CLI::App& app =
        add_command({"doctor", "Check this host's set-up, and print each remedy",
                     R"(It checks permissions, larderd, the running resolvers, the size of /dev/shm, huge pages,
cgroup limits and systemd's RemoveIPC, and changes nothing. Run it as the user who needs the cache.

Examples:
  larder doctor
  larder doctor --size 4G)",
                     "it found a problem; warnings do not count"},
                    [this](const Context& context) { return run_doctor(context, doctor_size_, doctor_xdp_); });
    add_text(app, "--size", doctor_size_, "SIZE", "Check for an arena of this size [the present one, else 256M]");
    add_text(app, "--xdp", doctor_xdp_, "INTERFACE", "Also check what larder-resolver --xdp needs on this interface");
  }

  CLI::App app_{"Look into larder's DNS cache, fill it and look after it.", "larder"};
  Command chosen_;
  std::string directory_;
  bool json_ = false;
  bool full_stats_ = false;
  std::string argument_;
  std::optional<std::string> doctor_size_;
  std::optional<std::string> doctor_xdp_;
  TopOptions top_;
  GetOptions get_;
  DumpOptions dump_;
  LoadOptions load_;
  PurgeOptions purge_;
};

}  // namespace
}  // namespace larder::cli

int main(int argc, char** argv) {
  return larder::program::run_program("larder", static_cast<int>(larder::cli::Exit::error),
                                      [&] { return larder::cli::CommandLine().run(argc, argv); });
}
