#include "client/lib/dns/set_writer.hpp"

#include "client/lib/dns/answer_format.hpp"
#include "client/lib/dns/name.hpp"

namespace larder::dns {

std::uint8_t* SetWriter::write(const Query& query, std::span<RecordSet* const> sets, Seconds answer_ttl,
                               std::uint8_t* to) {
  to_ = to;
  asked_ = query.type;
  labels_.clear();
  chains_.fill(0);
  next_number_ = 0;
  reply_bytes_ = kHeaderBytes;
  remember(query.name(), {query.label_starts.data(), query.label_count}, kRoot);
  reply_bytes_ += query.question_bytes();
  last_owner_ = query.name();
  last_owner_for_everyone_ = true;
  repeated_owner_bytes_ = std::min<std::size_t>(query.name_bytes, 2);
  last_ttl_ = answer_ttl;
  for (const RecordSet* set : sets) {
    if (!write_set(*set)) return nullptr;
  }
  return to_;
}

bool SetWriter::write_set(const RecordSet& set) {
  for_everyone_ = !needs_dnssec_ok(set.section, set.type, asked_);
  const bool same_owner = same_name(set.owner, last_owner_) && (last_owner_for_everyone_ || !for_everyone_);
  auto code = static_cast<unsigned>(std::ranges::find(format::kCommonTypes, set.type) - format::kCommonTypes.begin());
  if (code == format::kCommonTypes.size()) code = set.type == asked_ ? format::kAskedType : format::kOtherType;

  *to_++ = static_cast<std::uint8_t>(
      static_cast<unsigned>(set.section) << format::kSectionShift | code | (same_owner ? format::kSameOwner : 0) |
      (set.ttl == last_ttl_ ? format::kSameTtl : 0) | (set.data.size() == 1 ? format::kOneRecord : 0));
  if (code == format::kOtherType) to_ = format::write_number(to_, static_cast<std::size_t>(set.type));
  if (same_owner) {
    reply_bytes_ += repeated_owner_bytes_;
  } else {
    const bool reachable = reply_bytes_ < kPointerReach;
    const std::size_t owner_bytes = write_name(set.owner, Match::any_case);
    repeated_owner_bytes_ = reachable ? std::min<std::size_t>(owner_bytes, 2) : owner_bytes;
    last_owner_ = set.owner;
    last_owner_for_everyone_ = for_everyone_;
  }
  if (set.ttl != last_ttl_) to_ = format::write_seconds(to_, set.ttl);
  last_ttl_ = set.ttl;
  if (set.data.size() != 1) to_ = format::write_number(to_, set.data.size());

  for (const Bytes& data : set.data) {
    reply_bytes_ += kRecordFixedBytes + (&data != set.data.data() ? repeated_owner_bytes_ : 0);
    if (!layout_of(set.type).compressible && reply_bytes_ + data.size() > kMaxMessageBytes) return false;
    write_data(set.type, data);
    if (reply_bytes_ > kMaxMessageBytes) return false;
  }
  return true;
}

void SetWriter::write_data(Type type, Bytes data) {
  const auto write_bytes = [&](std::size_t size) {
    to_ = copy_bytes(to_, data.first(size));
    reply_bytes_ += size;
    data = data.subspan(size);
  };
  const DataLayout layout = layout_of(type);
  if (layout.compressible) {
    write_bytes(layout.lead);
    for (unsigned i = 0; i < layout.names; ++i) {
      const Bytes name = leading_name(data);
      write_name(name, Match::exactly);
      data = data.subspan(name.size());
    }
  } else if (address_bytes(type) == 0) {
    to_ = format::write_number(to_, data.size());
  }
  write_bytes(data.size());
}

// Returns the name's size in the reply.
std::size_t SetWriter::write_name(Bytes name, Match match) {
  std::array<std::uint8_t, kMaxLabels + 1> starts;
  std::size_t count = 0;
  for (starts[0] = 0; name[starts[count]] != 0; ++count) {
    starts[count + 1] = static_cast<std::uint8_t>(starts[count] + name[starts[count]] + 1);
  }
  // This finds the longest suffix that has been written before, going from the root down.
  std::uint16_t known = kRoot;
  for (; count > 0; --count) {
    const Label* label = find_label(name.subspan(starts[count - 1], starts[count] - starts[count - 1]), known, match);
    if (label == nullptr) break;
    known = label->number;
  }

  to_ = copy_bytes(to_, name.first(starts[count]));
  if (known == kRoot) {
    *to_++ = 0;
  } else if (known < format::kWideReference - format::kFirstReference) {
    *to_++ = static_cast<std::uint8_t>(format::kFirstReference + known);
  } else {
    *to_++ = format::kWideReference;
    to_ = write16(to_, known);
  }
  if (for_everyone_) remember(name, {starts.data(), count}, known);
  const std::size_t size = starts[count] + (known == kRoot ? 1U : 2U);
  reply_bytes_ += size;
  return size;
}

// Numbers the labels at `starts` so that later names can refer to them. They are about to be written at reply_bytes_.
void SetWriter::remember(Bytes name, std::span<const std::uint8_t> starts, std::uint16_t parent) {
  const std::size_t first = next_number_;
  next_number_ += starts.size();
  if (starts.empty() || reply_bytes_ + starts.back() >= kPointerReach) return;
  for (std::size_t i = starts.size(); i-- > 0;) {
    const Bytes text = name.subspan(starts[i], name[starts[i]] + 1U);
    std::uint16_t& chain = chain_for(text, parent);
    labels_.push_back({text, static_cast<std::uint16_t>(first + i), parent, chain});
    chain = static_cast<std::uint16_t>(labels_.size());
    parent = labels_.back().number;
  }
}

std::uint16_t& SetWriter::chain_for(Bytes text, std::uint16_t parent) noexcept {
  std::size_t hash = parent;
  for (const std::uint8_t byte : text) hash = hash * 31 + (byte | 0x20U);
  return chains_[hash % chains_.size()];
}

// Returns the oldest match, since more names will have been recorded below that one.
const SetWriter::Label* SetWriter::find_label(Bytes text, std::uint16_t parent, Match match) noexcept {
  const Label* found = nullptr;
  for (std::size_t i = chain_for(text, parent); i != 0; i = labels_[i - 1].next) {
    const Label& label = labels_[i - 1];
    if (label.parent != parent) continue;
    if (match == Match::any_case ? same_name(label.text, text) : same_bytes(label.text, text)) found = &label;
  }
  return found;
}

}  // namespace larder::dns
