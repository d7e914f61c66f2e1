// The files that `larder load` reads and `larder dump` writes. A reader reports what it cannot use to its sink, and
// goes on; it throws only if nothing more can be read.
#pragma once

#include "client/cli/formats/input.hpp"
#include "client/cli/formats/sink.hpp"
#include "client/cli/inspect/cached.hpp"
#include "client/cli/terminal/terminal.hpp"

namespace larder::cli {

enum class Format { wire, text, json, zone, unbound, capture };

// By content. Leaves `input` ready for the format's reader, past any gzip or UTF-16. Throws if it is none of them.
[[nodiscard]] Format recognise(Input& input);
[[nodiscard]] std::string_view format_name(Format format) noexcept;
// What the format's positions count: "line", "message" or "packet".
[[nodiscard]] std::string_view position_name(Format format) noexcept;

// `origin` is for zone files: a name in wire form, or empty.
void read_format(Format format, Input& input, const std::string& origin, Sink& sink);

void read_text_dump(Input& input, Sink& sink);
void read_json_dump(Input& input, Sink& sink);
void read_zone(Input& input, const std::string& origin, Sink& sink);
void read_unbound_dump(Input& input, Sink& sink);
void read_capture(Input& input, Sink& sink);

inline constexpr std::string_view kTextDumpMark = ";; ENTRY:";
inline constexpr std::string_view kUnboundDumpMark = "START_RRSET_CACHE";

void write_wire(Bytes response, Output& out);
void write_text(const Listing& listing, Output& out);
[[nodiscard]] JsonObject listing_json(const Listing& listing);

// Who an answer is for, among the clients of a resolver that uses subnets: "any", "192.0.2.0/24", or
// "only:192.0.2.0/24" for that very source alone. Empty for an answer that was fetched without a subnet.
[[nodiscard]] std::string subnet_scope_text(dns::SubnetScope subnet_scope, const dns::Subnet& subnet);
void parse_subnet_scope(std::string_view word, DecodedAnswer& answer);

}  // namespace larder::cli
