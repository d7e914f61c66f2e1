#include "arena/scan/verify.hpp"
#include "arena/mapping.hpp"
#include "arena/support/daemon/log.hpp"
#include "client/cli/commands/commands.hpp"
#include "client/cli/text/fields.hpp"

namespace larder::cli {

Exit run_verify(const Context& context) {
  arena::Findings findings;
  show_time_during("verifying", [&] { findings = arena::verify(arena::MappedArena::open(context.directory).arena); });
  Output& out = context.out;
  if (context.json) {
    out.line(JsonObject()
                 .add("entries", findings.entries)
                 .add("faults", findings.faults)
                 .add("examples", findings.examples));
  } else if (findings.faults == 0) {
    out.line("the arena is {}: {}", out.paint(Style::green, "sound"), entries_text(findings.entries));
  } else {
    for (const std::string& example : findings.examples) out.line("{}", program::printable(example));
    out.line("the arena is {}: {} fault{}, {} sound; restart larderd, which drops what is damaged",
             out.paint(Style::red, "damaged"), count_text(findings.faults), findings.faults == 1 ? "" : "s",
             entries_text(findings.entries));
  }
  return findings.faults == 0 ? Exit::yes : Exit::no;
}

}  // namespace larder::cli
