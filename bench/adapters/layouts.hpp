// These are the steps by which Cloudflare shrank the entries of 1.1.1.1, rebuilt from its account. Each adds to the
// one before.
//
//   0  growable vectors; a list for each section; every record has an owner and a union of 144 bytes
//   1  exact-size boxes in place of vectors
//   2  one list of records with two section offsets, and flags in bits
//   3  no owner where it is the query's name
//   4  large record types boxed, so that the union has 24 bytes
//   5  all records as length-prefixed bytes in one buffer, built in a reused scratch buffer
#pragma once

#include <variant>
#include <vector>

#include "bench/adapters/box.hpp"
#include "bench/adapters/messages.hpp"

namespace larder::bench {

template <int Step, typename T>
using List = std::conditional_t<Step == 0, std::vector<T>, Box<T>>;
template <int Step>
using Text = List<Step, std::uint8_t>;

template <int Step>
Text<Step> make_text(Bytes bytes) {
  return Text<Step>(bytes.data(), bytes.data() + bytes.size());
}

template <int Step>
struct LayoutKey {
  explicit LayoutKey(const KeyView& key)
      : name(make_text<Step>(key.name)),
        tag(make_text<Step>(key.tag)),
        type(key.type),
        authenticated(key.authenticated) {}
  operator KeyView() const noexcept { return {name, type, authenticated, tag}; }

  Text<Step> name;
  Text<Step> tag;
  dns::Type type;
  bool authenticated;
};

template <int Step>
class Record {
 public:
  Record(const RecordView& record, Bytes question) : ttl_(record.ttl), data_(make_data(record)) {
    if constexpr (Step < 3) {
      owner_ = make_text<Step>(record.owner.empty() ? question : record.owner);
    } else if (!record.owner.empty()) {
      owner_ = std::make_unique<Text<Step>>(make_text<Step>(record.owner));
    }
  }

  [[nodiscard]] RecordView view(Bytes question) const noexcept {
    Bytes owner;
    if constexpr (Step < 3) {
      if (!same_bytes(owner_, question)) owner = owner_;
    } else if (owner_) {
      owner = *owner_;
    }
    if (const auto* address = std::get_if<Ipv4>(&data_)) return {owner, dns::Type::a, ttl_, *address};
    if (const auto* address = std::get_if<Ipv6>(&data_)) return {owner, dns::Type::aaaa, ttl_, *address};
    return {owner, dns::Type::txt, ttl_, *std::get_if<Text<Step>>(&data_)};
  }

 private:
  using Ipv4 = std::array<std::uint8_t, 4>;
  using Ipv6 = std::array<std::uint8_t, 16>;
  // The workloads have no record of the largest type, NAPTR. It is here for the room that it takes.
  using Largest = std::array<std::uint64_t, 17>;
  using Data = std::variant<Ipv4, Ipv6, Text<Step>, std::conditional_t<(Step < 4), Largest, std::unique_ptr<Largest>>>;
  static_assert(sizeof(Data) == (Step < 4 ? 144 : 24));

  static Data make_data(const RecordView& record) {
    if (record.type == dns::Type::a && record.data.size() == 4) return load_unaligned<Ipv4>(record.data.data());
    if (record.type == dns::Type::aaaa && record.data.size() == 16) return load_unaligned<Ipv6>(record.data.data());
    if (record.type == dns::Type::txt) return make_text<Step>(record.data);
    throw Error("the layouts hold only A, AAAA and TXT");
  }

  std::conditional_t<(Step < 3), Text<Step>, std::unique_ptr<Text<Step>>> owner_;
  Seconds ttl_;
  std::uint16_t class_ = dns::kClassIn;
  Data data_;
};

// An insert builds its records in this buffer, and the next insert reuses it.
template <int Step>
using LayoutScratch =
    std::conditional_t<Step == 5, std::vector<std::uint8_t>, std::array<std::vector<Record<Step>>, 3>>;

// Moves `records` into a list. From step 1 on, the vector keeps its capacity for the next insert.
template <int Step>
List<Step, Record<Step>> take_list(std::vector<Record<Step>>& records) {
  if constexpr (Step == 0) {
    return std::exchange(records, {});
  } else {
    Box<Record<Step>> list(std::make_move_iterator(records.begin()), std::make_move_iterator(records.end()));
    records.clear();
    return list;
  }
}

// In steps 0 and 1, each section of the message has a list of its own.
template <int Step>
class ThreeLists {
 public:
  ThreeLists(Response& response, LayoutScratch<Step>& scratch)
      : rcode_(response.flags() & dns::flag::kRcode),
        recursion_available_((response.flags() & dns::flag::kRecursionAvailable) != 0),
        authentic_((response.flags() & dns::flag::kAuthenticData) != 0) {
    response.for_each_record([&](std::size_t section, const RecordView& record) {
      scratch[section].emplace_back(record, response.key().name);
    });
    for (std::size_t i = 0; i < sections_.size(); ++i) sections_[i] = take_list<Step>(scratch[i]);
  }

  void write(Bytes question, ReplyWriter& reply) const noexcept {
    SectionCounts counts{};
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      for (const Record<Step>& record : sections_[i]) reply.add(record.view(question));
      counts[i] = static_cast<std::uint16_t>(sections_[i].size());
    }
    reply.finish(dns::flag::kResponse | rcode_ | (recursion_available_ ? dns::flag::kRecursionAvailable : 0) |
                     (authentic_ ? dns::flag::kAuthenticData : 0),
                 counts);
  }

 private:
  std::array<List<Step, Record<Step>>, 3> sections_;
  std::uint16_t rcode_;
  bool recursion_available_;
  bool authentic_;
};

// In steps 2 to 5, all sections share one list.
template <int Step>
class OneList {
 public:
  OneList(Response& response, LayoutScratch<Step>& scratch) : flags_(response.flags() & ~dns::flag::kRecursionDesired) {
    if constexpr (Step == 5) {
      scratch.resize(kPackedRoom);
      records_ = {scratch.data(), pack_records(response, scratch.data())};
    } else {
      response.for_each_record([&](std::size_t /*section*/, const RecordView& record) {
        scratch[0].emplace_back(record, response.key().name);
      });
      records_ = take_list<Step>(scratch[0]);
    }
    counts_ = response.counts();
  }

  void write([[maybe_unused]] Bytes question, ReplyWriter& reply) const noexcept {
    if constexpr (Step == 5) {
      add_packed_records(records_, reply);
    } else {
      for (const Record<Step>& record : records_) reply.add(record.view(question));
    }
    reply.finish(flags_, counts_);
  }

 private:
  Box<std::conditional_t<Step == 5, std::uint8_t, Record<Step>>> records_;
  SectionCounts counts_;
  std::uint16_t flags_;
};

template <int Step>
struct LayoutValue {
  LayoutValue(Response& response, LayoutScratch<Step>& scratch, Time now)
      : timestamp(now), inception(now), records(response, scratch), ttl(response.least_ttl()) {}

  std::uint64_t timestamp;
  std::uint64_t inception;
  std::conditional_t<(Step < 2), ThreeLists<Step>, OneList<Step>> records;
  Seconds ttl;
  std::uint32_t hits = 0;
  List<Step, Text<Step>> extended_errors;
};

}  // namespace larder::bench
