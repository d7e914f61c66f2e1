#pragma once

#include <list>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "client/resolver/seeded_hash.hpp"

namespace larder::resolver {

// Keeps TCP connections in the order in which to close them when there are too many, so that choosing one takes no
// search. A client is one IP address. The first of these that tells two connections apart decides:
//
// 1. A client that may not ask goes before one that may.
// 2. A client that holds more connections goes before one that holds fewer.
// 3. A connection that is idle goes before one that waits for a reply.
// 4. The client, and then its connection, that has been inactive for longest goes first.
class EvictionOrder {
  struct Peer;

 public:
  // One connection's place in the order, for as long as this object lives.
  class Place {
   public:
    Place(EvictionOrder& order, std::uint64_t id, Bytes ip, bool may_ask);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    // Marks the connection as just active. It does not allocate unless `is_waiting` has changed.
    void touch(bool is_waiting);

   private:
    EvictionOrder& order_;
    Peer& peer_;
    std::list<std::uint64_t>::iterator position_;
    bool is_waiting_ = false;
  };

  // Returns the ID of the connection to close. Requires that there is one.
  [[nodiscard]] std::uint64_t first() const noexcept;

 private:
  // A rank sorts clients by the first three rules. With n connections, only about the square root of n ranks exist.
  using Rank = std::tuple<bool, std::ptrdiff_t, bool>;
  using Ranks = std::map<Rank, std::list<Peer*>>;

  struct Peer {
    [[nodiscard]] std::list<std::uint64_t>& connections(bool is_waiting) { return is_waiting ? waiting : idle; }

    std::string ip;
    bool may_ask = false;
    // In each list, here and in `ranks_`, the one that has been inactive for longest is first.
    std::list<std::uint64_t> idle;
    std::list<std::uint64_t> waiting;
    Ranks::iterator rank;
    std::list<Peer*>::iterator position;
  };

  Peer& peer_for(Bytes ip, bool may_ask);
  // Moves the client to the end of the rank that it now has, or forgets it if it has no connection left.
  void update(Peer& peer);

  std::unordered_map<std::string, Peer, SeededHash, std::equal_to<>> peers_;
  Ranks ranks_;
};

}  // namespace larder::resolver
