// Adds the flags that several of larder-bench's commands share.
#pragma once

#include <map>

#include "arena/support/daemon/flags.hpp"
#include "bench/workload/trace.hpp"

namespace larder::bench {

template <typename Choice>
void add_choice(CLI::App& app, const std::string& flag, Choice& choice, const std::map<std::string, Choice>& choices) {
  const auto choose = [&choice, choices](const std::string& name) { choice = choices.at(name); };
  app.add_option_function<std::string>(flag, choose)->check(CLI::IsMember(choices));
}

inline void add_shape(CLI::App& app, Shape& shape) {
  add_choice(app, "--shape", shape,
             {{"reference", Shape::reference},
              {"small", Shape::small},
              {"churn", Shape::churn},
              {"realistic", Shape::realistic},
              {"realistic-short", Shape::realistic_short},
              {"realistic-long", Shape::realistic_long},
              {"two-addresses", Shape::two_addresses},
              {"two-aliases", Shape::two_aliases},
              {"denial", Shape::denial}});
}

inline void add_order(CLI::App& app, Order& order) {
  add_choice(
      app, "--order", order,
      {{"sequence", Order::sequence}, {"uniform", Order::uniform}, {"zipf", Order::zipf}, {"visits", Order::visits}});
}

}  // namespace larder::bench
