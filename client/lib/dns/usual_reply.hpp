// Half of all hits are aliases and denials, which are not plain answers. If such an answer is fresh, is short, and
// needs no EDNS option, write_usual_reply() writes the same bytes as write_reply() would, in far fewer instructions. It
// gives up on anything else, so write_reply() alone decides what is malformed and what is left out for room.
//
// It saves the bounds check of each field by relying on spare bytes after the answer and after the reply:
//  1. It checks its place in the answer after each label and each record. In between it reads a few short fields and
//     one chunk, so it stays within kUsualSlackBytes of the answer's end.
//  2. A record grows by at most kMaxGrowthBytes as it is unpacked. So the reply stays within its buffer if the number
//     of records does not pass a limit that is worked out at the start.
#pragma once

#include <utility>

#include "client/lib/dns/plain_reply.hpp"

namespace larder::dns {

inline constexpr std::size_t kUsualSlackBytes = 64;

// Writes the sets of an answer that is not plain. Each function that returns a bool returns false to give up.
class UsualSets {
 public:
  // A record gains a pointer to its owner and its fixed fields, and each of two names gains a byte for its pointer.
  static constexpr std::size_t kMaxGrowthBytes = 2 + kRecordFixedBytes + 2;
  static constexpr std::size_t kMaxReplyBytes = 2048;

  // The byte that ends a packed name is an index into this table. A zero gives a zero, and a reference gives the
  // compression pointer to its label. A label has at least two bytes.
  using Endings = std::array<std::uint16_t, format::kFirstReference + kMaxReplyBytes / 2>;

  // The table is the caller's because GCC keeps an object in registers only if it holds no array.
  UsualSets(const Query& query, const Answer& answer, Seconds age, std::uint32_t rotation, Endings& endings) noexcept
      : query_(query),
        endings_(endings),
        from_(answer.records.data()),
        end_(from_ + answer.records.size()),
        rotation_(rotation),
        age_(age) {
    set_ttl(answer.ttl);
    number_question_labels();
  }

  // Writes at most `max_records` records after the question. Returns their end, or null if it gave up.
  std::uint8_t* write(std::uint8_t* reply, std::size_t max_records) noexcept {
    reply_ = reply;
    to_ = reply + kHeaderBytes + query_.name_bytes + 4;
    records_left_ = max_records;
    while (from_ < end_) {
      if (!put_next_set()) return nullptr;
    }
    // With more labels, a wide reference would have been taken for a narrow one.
    return from_ == end_ && known_endings_ <= format::kWideReference ? to_ : nullptr;
  }

  // Returns the numbers of answer, authority and additional records, in 16 bits each from high to low.
  [[nodiscard]] std::uint64_t counts() const noexcept { return counts_; }

 private:
  static constexpr std::size_t kChunkBytes = 32;
  static constexpr std::uint16_t kQuestionPointer = kPointerBits | kHeaderBytes;
  static constexpr std::uint16_t kNoPointer = 0;

  static constexpr unsigned code_of(Type type) noexcept {
    return static_cast<unsigned>(std::ranges::find(format::kCommonTypes, type) - format::kCommonTypes.begin());
  }

  void number_question_labels() noexcept {
    constexpr std::size_t kAtOnce = 8;  // The compiler turns the inner loop into a few vector instructions.
    endings_[0] = 0;
    std::size_t label = 0;
    do {
      const auto starts = load_unaligned<std::array<std::uint8_t, kAtOnce>>(&query_.label_starts[label]);
      for (std::size_t i = 0; i < kAtOnce; ++i)
        endings_[format::kFirstReference + label + i] = kQuestionPointer + starts[i];
      label += kAtOnce;
    } while (label < query_.label_count);
    known_endings_ = format::kFirstReference + query_.label_count;
  }

  bool put_next_set() noexcept {
    const unsigned set = *from_++;
    const unsigned section = set >> format::kSectionShift;
    if (section < section_ || section > static_cast<unsigned>(Section::additional)) return false;
    section_ = section;

    // The commonest types each get a copy of put_set() in which their layout is a constant.
    const unsigned code = set & format::kOtherType;
    if (code == code_of(Type::cname)) return put_set(set, Type::cname);
    if (code == code_of(Type::a)) return put_set(set, Type::a);
    if (code == code_of(Type::soa)) return put_set(set, Type::soa);
    if (code == code_of(Type::aaaa)) return put_set(set, Type::aaaa);
    const std::uint32_t type = code < format::kAskedType    ? static_cast<std::uint32_t>(format::kCommonTypes[code])
                               : code == format::kAskedType ? static_cast<std::uint32_t>(query_.type)
                                                            : number();
    return type <= UINT16_MAX && put_other_set(set, static_cast<Type>(type));
  }

  bool put_other_set(unsigned set, Type type) noexcept {
    const bool for_everyone = !needs_dnssec_ok(static_cast<Section>(section_), type, query_.type);
    if (!for_everyone && !query_.dnssec_ok) return skip_set(set);
    const std::size_t known_before = known_endings_;
    if (!put_set(set, type)) return false;
    if (!for_everyone) known_endings_ = known_before;  // Only labels that every client gets are numbered.
    return true;
  }

  bool skip_set(unsigned set) noexcept {
    if (from_ >= end_) return false;
    format::Cursor cursor({from_, end_});
    if ((set & format::kSameOwner) == 0) format::read_name(cursor);
    if ((set & format::kSameTtl) == 0) set_ttl(cursor.seconds());
    std::uint32_t count = (set & format::kOneRecord) != 0 ? 1 : cursor.number();
    if (count == 0) return false;
    for (; count != 0 && cursor.ok(); --count) cursor.bytes(cursor.number());
    from_ = cursor.rest().data();
    return cursor.ok();
  }

  bool put_set(unsigned set, Type type) noexcept {
    if (!((set & format::kSameOwner) != 0 ? put_owner() : put_new_owner())) return false;
    if ((set & format::kSameTtl) == 0) {
      const std::uint64_t ttl = format::seconds_of(number());
      if (ttl > format::kLongestSeconds) return false;
      set_ttl(static_cast<Seconds>(ttl));
    }
    const std::size_t count = (set & format::kOneRecord) != 0 ? 1 : number();
    if (count - 1 >= records_left_) return false;
    records_left_ -= count;
    counts_ += count << (32 - 16 * section_);

    if (type == Type::a) return put_addresses<4>(type, count);
    if (type == Type::aaaa) return put_addresses<16>(type, count);
    return put_records(type, count, [&] { return put_data(layout_of(type)); });
  }

  // Requires that the first record's owner is written.
  template <typename PutData>
  bool put_records(Type type, std::size_t count, const PutData& put_data) noexcept {
    do {
      write32(to_, static_cast<std::uint32_t>(type) << 16 | kClassIn);
      write32(to_ + 4, ttl_left_);
      std::uint8_t* const data = to_ += kRecordFixedBytes;
      if (!put_data()) return false;
      write16(data - 2, to_ - data);
      if (--count == 0) return true;
    } while (put_owner());
    return false;
  }

  template <std::size_t kAddressBytes>
  bool put_addresses(Type type, std::size_t count) noexcept {
    const std::size_t size = count * kAddressBytes;
    if (!has(size)) return false;
    const std::uint8_t* const addresses = std::exchange(from_, from_ + size);
    std::size_t next = scale_to(rotation_, static_cast<std::uint32_t>(count)) * kAddressBytes;
    return put_records(type, count, [&] {
      to_ = copy_bytes(to_, {addresses + next, kAddressBytes});
      next += kAddressBytes;
      next = std::min(next, next - size);  // This wraps round to the first address without a branch.
      return true;
    });
  }

  bool put_data(DataLayout layout) noexcept {
    if (!layout.compressible) return put_bytes(number());
    if (layout.lead != 0 && !put_bytes(layout.lead)) return false;
    if (!put_name() || (layout.names == 2 && !put_name())) return false;
    return layout.tail == 0 || put_bytes(layout.tail);
  }

  bool put_owner() noexcept {
    to_ = write16(to_, owner_);
    return owner_ != kNoPointer;
  }

  bool put_new_owner() noexcept {
    // Nearly every owner is an alias's target or a zone above the question, and so is in the reply already.
    if (const std::size_t first = *from_; first >= format::kFirstReference) [[likely]] {
      if (first >= known_endings_) return false;
      ++from_;
      owner_ = endings_[first];
      to_ = write16(to_, owner_);
      return true;
    }
    owner_ = *from_ != 0 ? pointer_to(to_) : kNoPointer;  // write_reply() never points to the root.
    return put_name();
  }

  bool put_name() noexcept {
    const std::size_t known_before = known_endings_;
    const std::size_t pointer = pointer_to(to_);
    std::size_t size = 0;
    std::size_t next = *from_;
    for (; next - 1 < kMaxLabelBytes; next = from_[size]) {
      endings_[known_endings_++] = static_cast<std::uint16_t>(pointer + size);
      size += next + 1;
      if (!has(size)) return false;
    }
    if (next >= known_before || size >= kMaxNameBytes || !put_bytes(size)) return false;
    ++from_;
    // The CPU cannot predict whether a name ends in a zero or a pointer, so this does not branch on it.
    write16(to_, endings_[next]);
    to_ += next != 0 ? 2 : 1;
    return true;
  }

  // Copies whole chunks, so that the usual sizes take no branch that depends on the size.
  bool put_bytes(std::size_t size) noexcept {
    if (!has(size)) return false;
    std::size_t done = 0;
    do {
      std::memcpy(to_ + done, from_ + done, kChunkBytes);
      done += kChunkBytes;
    } while (done < size);
    to_ += size;
    from_ += size;
    return true;
  }

  // Reads up to three bytes of a number. A longer number gives a value that is too large for any field.
  std::uint32_t number() noexcept {
    std::uint32_t number = 0;
#pragma GCC unroll 3
    for (unsigned shift = 0; shift < 21; shift += 7) {
      const std::uint32_t next = *from_++;
      number |= (next & 0x7f) << shift;
      if (next < 0x80) [[likely]]
        return number;
    }
    return UINT32_MAX;
  }

  void set_ttl(Seconds ttl) noexcept { ttl_left_ = ttl - std::min(age_, ttl); }
  [[nodiscard]] bool has(std::size_t size) const noexcept { return static_cast<std::ptrdiff_t>(size) <= end_ - from_; }
  [[nodiscard]] std::size_t pointer_to(const std::uint8_t* name) const noexcept { return name - reply_ + kPointerBits; }

  const Query& query_;
  Endings& endings_;
  std::size_t known_endings_ = 0;
  const std::uint8_t* from_;
  const std::uint8_t* end_;
  std::uint8_t* reply_ = nullptr;
  std::uint8_t* to_ = nullptr;
  std::size_t records_left_ = 0;
  std::uint64_t counts_ = 0;
  unsigned section_ = 0;
  std::size_t owner_ = query_.label_count != 0 ? kQuestionPointer : kNoPointer;
  std::uint32_t rotation_;
  Seconds age_;
  Seconds ttl_left_ = 0;
};

// Returns the reply's size, or 0 if the reply takes write_reply(). Either way, it may have overwritten any of `out`.
// Requires an answer that is fresh and not plain, with kUsualSlackBytes readable bytes after its records.
[[nodiscard]] inline std::size_t write_usual_reply(const Query& query, const Answer& answer, Time now,
                                                   const ReplyOptions& options, MutableBytes out) noexcept {
  assert(answer.plain_count == 0 && answer.fresh_at(now));
  const Bytes question(query.question.data(), query.name_bytes + 4U);
  const std::size_t room = std::min(out.size(), UsualSets::kMaxReplyBytes);
  const std::size_t needed = kHeaderBytes + question.size() + answer.records.size() + kUsualSlackBytes;
  if (needed > room || !answer.errors.empty() || static_cast<unsigned>(answer.rcode) > flag::kRcode) return 0;

  copy_in_chunks(&out[kHeaderBytes], question);
  UsualSets::Endings endings;
  UsualSets sets(query, answer, answer.age_at(now), options.rotation, endings);
  std::uint8_t* end = sets.write(out.data(), (room - needed) / UsualSets::kMaxGrowthBytes);
  if (end == nullptr) return 0;
  if (query.has_edns) end = write_opt(end, options.max_udp_bytes, Rcode::noerror, query.dnssec_ok, 0);

  const std::uint64_t counts = (std::uint64_t{1} << 48) + sets.counts() + (query.has_edns ? 1 : 0);
  store_unaligned(write16(write16(out.data(), query.id), reply_flags(query, answer)), __builtin_bswap64(counts));
  const auto size = static_cast<std::size_t>(end - out.data());
  return size <= reply_room(query, options.transport, options.max_udp_bytes, out) ? size : 0;
}

}  // namespace larder::dns
