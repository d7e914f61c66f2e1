#include "client/resolver/local/hosts.hpp"

#include <fmt/core.h>

#include <unordered_set>

#include "arena/support/daemon/log.hpp"
#include "client/common/text/cidr.hpp"
#include "client/resolver/config/word_lines.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxHostsBytes = 64 * kMiB;
// This leaves room in the largest message for the header, the question and an OPT record.
constexpr std::size_t kMaxAnswerBytes = dns::kMaxMessageBytes - 512;

std::string reverse_name(Bytes ip) {
  std::string text;
  for (std::size_t i = ip.size(); i-- > 0;) {
    text += ip.size() == 4 ? fmt::format("{}.", ip[i]) : fmt::format("{:x}.{:x}.", ip[i] & 0xf, ip[i] >> 4);
  }
  return dns::parse_name(text + (ip.size() == 4 ? "in-addr.arpa" : "ip6.arpa"));
}

// As in the C library, a bad address costs its line, and a bad name costs only itself.
FileReport parse_hosts(const LocalFile<std::string>& file, std::string_view text, std::string& entries) {
  SkippedLines skipped;
  bool has_address = false;
  for_each_line(text, [&](std::size_t line, Words words) {
    const std::optional<std::string> ip = text::parse_scoped_ip(words[0]);
    if (!ip) return skipped.add(line, "write an IP address and then names");
    has_address = true;
    if (words[0].find('%') != std::string_view::npos) return skipped.add(line, "DNS cannot carry an address's %scope");
    for (const std::string_view word : words.subspan(1)) {
      if (const std::optional<LowerName> name = LowerName::of_host(word)) {
        entries.append(1, static_cast<char>(ip->size())).append(*ip).append(name->view());
      } else {
        skipped.add(line, "a name has only letters, digits, - and _, with xn-- beyond ASCII (other names on it work)");
      }
    }
  });
  if (has_address || skipped.count() == 0) return {.message = skipped.message(file.path)};
  return {.is_usable = false,
          .message = fmt::format("{}:{}: this is not a hosts file; write an IP address and then names on each line",
                                 file.path, skipped.first())};
}

// Removes repeated records, and those that no reply has room for. Returns false if there were any of the latter.
bool fit_in_replies(std::vector<LocalRecord>& records) {
  std::unordered_set<std::string, SeededHash> seen;
  std::unordered_map<dns::Type, std::size_t> answer_bytes;
  bool all_fit = true;
  std::erase_if(records, [&](const LocalRecord& record) {
    if (!seen.insert(record.data).second) return true;
    const bool fits = (answer_bytes[record.type] += 2 + dns::kRecordFixedBytes + record.data.size()) <= kMaxAnswerBytes;
    all_fit = all_fit && fits;
    return !fits;
  });
  return all_fit;
}

}  // namespace

Hosts::Hosts(const Config& config, const Hosts* previous)
    : files_(read_local_files(config.hosts, kMaxHostsBytes, previous != nullptr ? &previous->files_ : nullptr,
                              parse_hosts)) {
  auto all = std::make_shared<Records>();
  for (const LocalFile<std::string>& file : files_) {
    if (file.content) name_file_if_out_of_memory(file.path, [&] { add(*file.content, *all); });
  }
  for (auto& [name, records] : *all) {
    if (records.size() == 1 || fit_in_replies(records)) continue;
    const std::vector<LocalRecord>* before =
        previous != nullptr ? previous->find(LowerName(text_bytes(name))) : nullptr;
    if (before != nullptr && *before == records) continue;
    program::log("the hosts files give {} more addresses than a reply can hold; it keeps the first {}",
                 dns::name_text(text_bytes(name)), records.size());
  }
  records_ = std::move(all);
}

void Hosts::add(std::string_view entries, Records& records) {
  while (!entries.empty()) {
    const std::string ip(entries.substr(1, entries[0]));
    const std::string name(as_text(dns::leading_name(text_bytes(entries.substr(1 + ip.size())))));
    entries.remove_prefix(1 + ip.size() + name.size());
    records[name].push_back({ip.size() == 4 ? dns::Type::a : dns::Type::aaaa, ip});

    // As in the C library, the reverse lookup of an address gives the first name that was listed for it.
    if (ip.find_first_not_of('\0') != std::string::npos) {
      records.try_emplace(reverse_name(text_bytes(ip)), 1, LocalRecord{dns::Type::ptr, name});
    }
  }
}

const std::vector<LocalRecord>* Hosts::find(const LowerName& name) const noexcept {
  if (empty()) return nullptr;
  const auto found = records_->find(name.view());
  return found == records_->end() ? nullptr : &found->second;
}

}  // namespace larder::resolver
