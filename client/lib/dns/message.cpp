#include "client/lib/dns/message.hpp"

#include <algorithm>

#include "client/lib/dns/name.hpp"
#include "client/lib/dns/rdata.hpp"

namespace larder::dns {
namespace {

// Bounds the work of matching sets against each other. A full message of glue has about 2,000.
constexpr std::size_t kMaxSets = 2500;
constexpr std::size_t kMaxGrowthPerRecord =
    3 * kMaxNameBytes;  // A record has an owner and up to two names in its data.

// Moves `position` past one character string.
bool skip_string(Bytes data, std::size_t& position) noexcept {
  if (position >= data.size()) return false;
  position += data[position] + 1U;
  return position <= data.size();
}

bool is_all_strings(Bytes data) noexcept {
  std::size_t position = 0;
  while (skip_string(data, position)) {
    if (position == data.size()) return true;
  }
  return false;
}

}  // namespace

Message::Fault Message::parse(Bytes response, std::size_t question_end) {
  response_ = response;
  position_ = question_end;
  question_name_ = response.subspan(kHeaderBytes, question_end - kHeaderBytes - 4);
  records_.clear();
  sets_.clear();
  edns_.present = edns_.dnssec_ok = false;
  edns_.rcode_high_bits = 0;
  edns_.subnet.reset();
  edns_.errors.clear();

  const std::size_t total = read16(&response[6]) + read16(&response[8]) + read16(&response[10]);
  if (total * (1 + kRecordFixedBytes) > response.size()) return Fault::malformed;
  // The buffer is sized before parsing, since growing it would invalidate the views into it.
  const std::size_t room = response.size() + total * kMaxGrowthPerRecord;
  if (expanded_capacity_ < room) {
    expanded_ = std::make_unique_for_overwrite<std::uint8_t[]>(room);
    expanded_capacity_ = room;
  }
  expanded_bytes_ = 0;

  for (const Section section : {Section::answer, Section::authority, Section::additional}) {
    unsigned count = read16(&response[6 + 2 * static_cast<std::size_t>(section)]);
    // A server that knows no EDNS may copy the query's count without its OPT record.
    if (section == Section::additional && count == 1 && position_ == response.size()) break;
    for (; count > 0; --count) {
      if (!parse_record(section)) return Fault::malformed;
      if (sets_.size() > kMaxSets) return Fault::too_large;
    }
  }
  // Any bytes after the last record are ignored, as Unbound ignores them.
  gather_sets();
  return Fault::none;
}

bool Message::parse_record(Section section) {
  const Bytes owner = read_owner();
  if (owner.empty() || response_.size() - position_ < kRecordFixedBytes) return false;
  const std::uint8_t* fixed = &response_[position_];
  position_ += kRecordFixedBytes;
  if (response_.size() - position_ < read16(fixed + 8)) return false;
  const Bytes raw = response_.subspan(position_, read16(fixed + 8));
  position_ += raw.size();

  const auto type = static_cast<Type>(read16(fixed));
  if (type == Type::opt) return parse_opt(section, fixed, raw);
  if (read16(fixed + 2) != kClassIn) return true;
  if (type == Type{0} || (type >= Type{128} && type <= Type::any)) return false;
  const std::optional<Bytes> data = expand_data(type, raw);
  if (!data) return false;

  const auto covered = static_cast<Type>(type == Type::rrsig ? read16(data->data()) : 0);
  const std::uint32_t set = set_for({section, type, covered, read32(fixed + 4), owner});
  records_.push_back({set, static_cast<std::uint32_t>(records_.size()), *data});
  return true;
}

bool Message::parse_opt(Section section, const std::uint8_t* fixed, Bytes options) {
  if (section != Section::additional || edns_.present) return false;
  edns_.present = true;
  edns_.rcode_high_bits = fixed[4];
  edns_.dnssec_ok = (read32(fixed + 4) & kDnssecOk) != 0;
  bool sound = true;
  Bytes rest = options;
  for_each_option(options, [&](std::uint16_t code, Bytes data) {
    rest = rest.subspan(4 + data.size());
    if (code == kSubnetOption) {
      const bool repeated = edns_.subnet.has_value();
      edns_.subnet = SubnetOption::parse(data);
      sound = sound && edns_.subnet && !repeated;
    } else if (code == kExtendedErrorOption && data.size() >= 2) {
      edns_.errors.insert(edns_.errors.end(), data.data() - 4, data.data() + data.size());
    }
  });
  // A last option that is cut short is ignored, unless it may be the one that limits the answer to a subnet.
  return sound && (rest.size() < 2 || read16(rest.data()) != kSubnetOption);
}

Bytes Message::read_owner() {
  if (response_.size() - position_ >= 2 && read16(&response_[position_]) == (kPointerBits | kHeaderBytes)) {
    position_ += 2;
    return question_name_;
  }
  std::uint8_t* out = &expanded_[expanded_bytes_];
  const Bytes owner(out, expand_name(response_, position_, out));
  if (!sets_.empty() && same_bytes(owner, sets_.back().owner)) return sets_.back().owner;
  expanded_bytes_ += owner.size();
  return owner;
}

std::optional<Bytes> Message::expand_data(Type type, Bytes data) {
  if (type == Type::txt) return is_all_strings(data) ? std::optional(data) : std::nullopt;
  const DataLayout layout = layout_of(type);
  std::size_t lead = layout.lead;
  for (unsigned i = 0; i < layout.strings; ++i) {
    if (!skip_string(data, lead)) return std::nullopt;
  }
  if (lead > data.size()) return std::nullopt;
  const auto is_right_tail = [&](std::size_t size) {
    return layout.tail == DataLayout::kAnyTail || layout.tail == size;
  };
  if (layout.names == 0) return is_right_tail(data.size() - lead) ? std::optional(data) : std::nullopt;

  std::uint8_t* const start = &expanded_[expanded_bytes_];
  std::uint8_t* to = copy_bytes(start, data.first(lead));
  // The data ends at position_, and no name in it may run past that.
  std::size_t position = position_ - data.size() + lead;
  for (unsigned i = 0; i < layout.names; ++i) {
    const std::size_t size = expand_name(response_.first(position_), position, to);
    if (size == 0) return std::nullopt;
    to += size;
  }
  if (!is_right_tail(position_ - position)) return std::nullopt;
  to = copy_bytes(to, response_.subspan(position, position_ - position));
  expanded_bytes_ += to - start;
  return Bytes(start, to);
}

std::uint32_t Message::set_for(const RecordSet& wanted) {
  for (std::size_t i = sets_.size(); i-- > 0;) {
    RecordSet& set = sets_[i];
    if (set.section != wanted.section) break;
    if (set.type != wanted.type || set.covered != wanted.covered || !same_name(set.owner, wanted.owner)) continue;
    set.ttl = std::min(set.ttl, wanted.ttl);
    return static_cast<std::uint32_t>(i);
  }
  sets_.push_back(wanted);
  return static_cast<std::uint32_t>(sets_.size() - 1);
}

void Message::gather_sets() {
  const auto content = [](const Record& record) { return std::pair(record.set, as_text(record.data)); };
  std::ranges::sort(records_, {}, [&](const Record& record) { return std::pair(content(record), record.order); });
  records_.erase(std::unique(records_.begin(), records_.end(),
                             [&](const Record& a, const Record& b) { return content(a) == content(b); }),
                 records_.end());
  std::ranges::sort(records_, {}, [](const Record& record) { return std::pair(record.set, record.order); });

  data_.resize(records_.size());
  for (std::size_t i = 0; i < records_.size(); ++i) {
    data_[i] = records_[i].data;
    std::span<const Bytes>& data = sets_[records_[i].set].data;
    data = {&data_[i - data.size()], data.size() + 1};
  }
}

}  // namespace larder::dns
