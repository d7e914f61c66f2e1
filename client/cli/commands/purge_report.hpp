#pragma once

#include <unordered_set>

#include "client/cli/commands/commands.hpp"

namespace larder::cli {

// Prints what a purge did, or with --dry-run, each entry that it would remove.
class PurgeReport {
 public:
  PurgeReport(const Context& context, bool dry_run) : context_(context), dry_run_(dry_run) {}

  // Lists an answer or a value, unless it is listed already.
  void list(const arena::Arena& arena, const arena::Entry& entry, arena::Offset offset);

  // Prints the counts. Only a purge of the fleet has a count for Valkey.
  void finish(std::uint64_t entries, std::optional<std::uint64_t> valkey_entries = std::nullopt);

 private:
  const Context& context_;
  bool dry_run_;
  std::unordered_set<std::uint64_t> listed_key_hashes_;
  std::vector<JsonObject> objects_;
};

}  // namespace larder::cli
