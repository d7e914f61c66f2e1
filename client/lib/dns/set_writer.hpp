#pragma once

#include <array>
#include <vector>

#include "client/lib/dns/message.hpp"

namespace larder::dns {

// Packs record sets as entry_format.hpp describes. It follows the size of the largest reply that they make, the one
// for a DO client, to know which labels a compression pointer can reach.
class SetWriter {
 public:
  // Returns the end of what it wrote, which is no longer than that reply; null if the reply is too long for a message.
  // `to` has room for kRoomBytes.
  static constexpr std::size_t kRoomBytes = kMaxMessageBytes + 4 * kMaxNameBytes;
  std::uint8_t* write(const Query& query, std::span<RecordSet* const> sets, Seconds answer_ttl, std::uint8_t* to);

 private:
  static constexpr std::uint16_t kRoot = 0xffff;

  // A label that later names may refer to. With the labels above it, it stands for a whole name.
  struct Label {
    Bytes text;
    std::uint16_t number;
    std::uint16_t parent;  // Its number, or kRoot.
    std::uint16_t next;    // The label before it in the same hash chain, counted from 1.
  };
  // Owners match in any letter case. Names in record data keep theirs.
  enum class Match : bool { exactly, any_case };

  bool write_set(const RecordSet& set);
  void write_data(Type type, Bytes data);
  std::size_t write_name(Bytes name, Match match);
  void remember(Bytes name, std::span<const std::uint8_t> starts, std::uint16_t parent);
  [[nodiscard]] std::uint16_t& chain_for(Bytes text, std::uint16_t parent) noexcept;
  [[nodiscard]] const Label* find_label(Bytes text, std::uint16_t parent, Match match) noexcept;

  std::uint8_t* to_ = nullptr;
  Type asked_{};
  std::size_t reply_bytes_ = 0;
  std::size_t next_number_ = 0;
  bool for_everyone_ = true;  // The set in hand.
  Bytes last_owner_;
  bool last_owner_for_everyone_ = true;
  std::size_t repeated_owner_bytes_ = 0;
  Seconds last_ttl_ = 0;
  std::vector<Label> labels_;
  std::array<std::uint16_t, 128> chains_{};
};

}  // namespace larder::dns
