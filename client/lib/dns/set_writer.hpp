#pragma once

#include <array>
#include <vector>

#include "client/lib/dns/message.hpp"

namespace larder::dns {

// Packs record sets as answer_format.hpp describes. It keeps track of the size of the largest reply that they make,
// which is the one for a DO client, to know which labels a compression pointer can reach.
class SetWriter {
 public:
  // write() requires this much room at `to`. It returns the end of what it wrote, or null if the reply would be too
  // long for a message.
  static constexpr std::size_t kRoomBytes = kMaxMessageBytes + 4 * kMaxNameBytes;
  std::uint8_t* write(const Query& query, std::span<RecordSet* const> sets, Seconds answer_ttl, std::uint8_t* to);

 private:
  static constexpr std::uint16_t kRoot = 0xffff;

  // A label that later names may refer to. With the labels above it, it stands for a whole name.
  struct Label {
    Bytes text;
    std::uint16_t number;
    std::uint16_t parent;  // This is the number of the label above it, or kRoot.
    std::uint16_t next;    // This is the next label in the same hash chain, counted from 1.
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
  bool for_everyone_ = true;  // The current set goes to every client, and not only to those that set DO.
  Bytes last_owner_;
  bool last_owner_for_everyone_ = true;
  std::size_t repeated_owner_bytes_ = 0;
  Seconds last_ttl_ = 0;
  std::vector<Label> labels_;
  std::array<std::uint16_t, 128> chains_{};
};

}  // namespace larder::dns
