// Declares a reader for each format of `larder load`, and a writer for each format of `larder dump`. A reader reports
// what it cannot use to its sink and goes on. It throws only if nothing more can be read.
#pragma once

#include "client/cli/formats/input.hpp"
#include "client/cli/formats/sink.hpp"
#include "client/cli/inspect/cached_answer.hpp"
#include "client/cli/terminal/output.hpp"

namespace larder::cli {

enum class Format { wire, text, json, zone, unbound, bind, capture };

// Detects the format from the file's first bytes, and sets `input` to undo any gzip or UTF-16. Throws if the format is
// unknown.
[[nodiscard]] Format detect_format(Input& input);
// Throws an Error that names the format, if the file starts like one that `larder load` knows and does not read.
void refuse_other_formats(const Input& input, Bytes start);
[[nodiscard]] std::string_view format_name(Format format) noexcept;
// Returns the unit in which messages give a position: "line", "message" or "packet".
[[nodiscard]] std::string_view position_name(Format format) noexcept;

// Calls the format's reader. `origin` completes a zone file's relative names; it is in wire form, or empty.
void read_format(Format format, Input& input, const std::string& origin, Sink& sink);

void read_text_dump(Input& input, Sink& sink);
void read_json_dump(Input& input, Sink& sink);
void read_zone(Input& input, const std::string& origin, Sink& sink);
void read_unbound_dump(Input& input, Sink& sink);
void read_bind_dump(Input& input, Sink& sink);
void read_capture(Input& input, Sink& sink);

inline constexpr std::string_view kTextDumpMark = ";; ENTRY:";
inline constexpr std::string_view kUnboundDumpMark = "START_RRSET_CACHE";
inline constexpr std::string_view kBindViewMark = "; Start view ";
inline constexpr std::string_view kBindCacheMark = "; Cache dump of view ";

void write_wire(Bytes response, Output& out);
// Returns the question, the rcode, and the words that say whom the entry is for.
[[nodiscard]] std::string variant_text(const Listing& listing);
void write_text(const Listing& listing, Output& out);
[[nodiscard]] JsonObject listing_json(const Listing& listing);

}  // namespace larder::cli
