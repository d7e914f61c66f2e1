#include "client/resolver/local/block_list.hpp"

#include "arena/support/base/hash.hpp"
#include "arena/support/daemon/log.hpp"
#include "arena/support/daemon/memory_guard.hpp"
#include "client/common/text/cidr.hpp"
#include "client/resolver/config/word_lines.hpp"

namespace larder::resolver {
namespace {

constexpr std::size_t kMaxBlockListBytes = 512 * kMiB;

// Lists in the form of a hosts file often begin with lines such as "127.0.0.1 localhost", which block nothing.
bool is_hosts_boilerplate(std::string_view word) {
  if (word.ends_with('.')) word.remove_suffix(1);
  return word.find('.') == std::string_view::npos || word == "0.0.0.0" ||
         (word.size() == 21 && lower_case(word) == "localhost.localdomain");
}

// Strips the marks from "*.example.com", ".example.com" and "||example.com^". A bare name blocks its subdomains too.
std::string_view without_subtree_marks(std::string_view word) {
  if (word.starts_with("||") && word.ends_with('^')) return word.substr(2, word.size() - 3);
  if (word.starts_with("*.")) return word.substr(2);
  return word.starts_with('.') ? word.substr(1) : word;
}

}  // namespace

BlockList::BlockList(const Config& config, const BlockList* previous)
    : seed_(previous != nullptr ? previous->seed_ : random_seed()),
      files_(read_local_files(config.block_lists, kMaxBlockListBytes, previous != nullptr ? &previous->files_ : nullptr,
                              [this](auto& path, auto text, auto& hashes) { return read(path, text, hashes); })) {
  std::size_t count = 0;
  for (const auto& file : files_) count += file.content ? file.content->size() : 0;
  if (count == 0) return;

  const std::size_t slot_count = count * 3 / 2 + 1;
  program::MemoryGuard::claim(slot_count * sizeof(std::uint64_t));
  slots_ = std::make_shared<SharedArray<std::uint64_t>>(slot_count);
  for (const auto& file : files_) {
    if (!file.content) continue;
    for (const std::uint64_t hash : *file.content) {
      if (std::exchange(slot_for(hash), hash) == 0) ++size_;
    }
  }
  slots_->make_read_only();
}

FileReport BlockList::read(const std::string& path, std::string_view text, std::deque<std::uint64_t>& hashes) const {
  std::size_t skipped = 0;
  std::size_t first_skipped = 0;
  for_each_line(text, [&](std::size_t line, Words words) {
    const bool is_hosts_form = text::parse_scoped_ip(words[0]).has_value();
    // Several words with no address are prose, and "com" among them must not block a whole top-level domain.
    bool understood = is_hosts_form ? words.size() > 1 : words.size() == 1;
    for (const std::string_view word : understood ? words.subspan(is_hosts_form ? 1 : 0) : Words{}) {
      if (is_hosts_form && is_hosts_boilerplate(word)) continue;
      const std::optional<LowerName> name = LowerName::of_host(without_subtree_marks(word));
      if (name) hashes.push_back(hash_of(name->bytes()));
      understood = understood && name.has_value();
    }
    if (!understood && skipped++ == 0) first_skipped = line;
  });
  if (skipped == 0) return {};

  constexpr std::string_view kRemedy = "write NAME or ADDRESS NAME on each line, with xn-- for names beyond ASCII";
  if (hashes.empty()) return {false, fmt::format("{}:{}: this is not a block list; {}", path, first_skipped, kRemedy)};
  return {true, fmt::format("{}:{}: skipped this line and {} more; {}", path, first_skipped, skipped - 1, kRemedy)};
}

Listing BlockList::find(const LowerName& name, dns::Type /*type*/) const noexcept {
  if (size_ == 0) return Listing::unlisted;
  for (Bytes suffix = name.bytes(); suffix.size() > 1; suffix = parent_of(suffix)) {
    if (slot_for(hash_of(suffix)) != 0) return Listing::blocked;
  }
  return Listing::unlisted;
}

std::uint64_t BlockList::hash_of(Bytes name) const noexcept { return hash_bytes(name, seed_) | 1; }

std::uint64_t& BlockList::slot_for(std::uint64_t hash) const noexcept {
  const SharedArray<std::uint64_t>& slots = *slots_;
  std::size_t index = scale_to(static_cast<std::uint32_t>(hash >> 32), static_cast<std::uint32_t>(slots.size()));
  // A third of the slots are empty, so the probe ends soon.
  while (slots[index] != 0 && slots[index] != hash) index = index + 1 == slots.size() ? 0 : index + 1;
  return slots[index];
}

}  // namespace larder::resolver
