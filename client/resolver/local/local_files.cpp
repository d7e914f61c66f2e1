#include "client/resolver/local/local_files.hpp"

#include <utility>

#include "arena/support/base/error.hpp"
#include "arena/support/base/text_file.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::resolver {

void SkippedLines::add(std::size_t line, std::string_view reason) {
  if (std::exchange(last_, line) == line) return;
  auto kind = std::ranges::find(kinds_, reason, &Kind::reason);
  if (kind == kinds_.end()) kind = kinds_.insert(kind, {reason, line});
  ++kind->count;
  ++count_;
}

std::string SkippedLines::message(const std::string& path) const {
  std::string text;
  for (const auto& [reason, first, count] : kinds_) {
    text += text.empty() ? fmt::format("{}:{}: skipped this line", path, first)
                         : fmt::format(". Also skipped line {}", first);
    text += fmt::format("{}; {}", count == 1 ? "" : fmt::format(" and {} more", count - 1), reason);
  }
  return text;
}

void name_file_if_out_of_memory(const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    throw Error(fmt::format("out of memory while reading '{}'; shorten the file, or raise the memory limit", path));
  }
}

FileReport read_local_file(const std::string& path, std::size_t max_bytes,
                           const std::function<FileReport(std::string)>& parse) {
  FileReport report;
  name_file_if_out_of_memory(path, [&] {
    std::string text;
    try {
      text = read_text_file(path, max_bytes);
    } catch (const Error& error) {
      report = {.is_usable = false, .message = error.what()};
      return;
    }
    report = parse(std::move(text));
  });
  return report;
}

void log_report(const FileReport& report, bool has_last_good_content) {
  if (!report.is_usable) {
    program::log("{}: {}", has_last_good_content ? "keeping a file's last good content" : "going on without a file",
                 report.message);
  } else if (!report.message.empty()) {
    program::log_line(report.message);
  }
}

}  // namespace larder::resolver
