// Reads the files of one setting, such as `hosts`. A resolver that does not start also takes away the means to fetch a
// better file, so no fault in a file is an error: the file keeps its last good content, if it ever had any.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace larder::resolver {

// What there is to say about one file.
struct FileReport {
  bool is_usable = true;
  std::string message;  // This is a line for the log, or empty.
};

// Counts the lines of a file that could not be used, for each reason.
class SkippedLines {
 public:
  // Requires that `reason` is one of a few constants. A line counts once, however many faults it has.
  void add(std::size_t line, std::string_view reason);
  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  // These two describe the first line, and require that there is one.
  [[nodiscard]] std::size_t first() const noexcept { return kinds_.front().first; }
  [[nodiscard]] std::string_view first_reason() const noexcept { return kinds_.front().reason; }
  // Returns a line for the log, which is empty if nothing was skipped.
  [[nodiscard]] std::string message(const std::string& path) const;

 private:
  struct Kind {
    std::string_view reason;
    std::size_t first = 0;
    std::size_t count = 0;
  };

  std::vector<Kind> kinds_;
  std::size_t count_ = 0;
  std::size_t last_ = 0;
};

// Runs `work`. If memory runs out, throws an Error that names `path`.
void name_file_if_out_of_memory(const std::string& path, const std::function<void()>& work);

// Hands the file's text to `parse`, and returns its report, or the reason why the file cannot be read. Throws only if
// memory runs out.
[[nodiscard]] FileReport read_local_file(const std::string& path, std::size_t max_bytes,
                                         const std::function<FileReport(std::string)>& parse);

void log_report(const FileReport& report, bool has_last_good_content);

template <typename Content>
struct LocalFile {
  std::string path;
  FileReport report;
  std::shared_ptr<const Content> content;  // This is null if the file has never been usable.
};

template <typename Content>
using LocalFiles = std::vector<LocalFile<Content>>;

// Calls `parse(file, text, content)` for each file, which still has its last good content at that point. Logs each
// report that differs from the one in `previous`.
template <typename Content, typename Parse>
[[nodiscard]] LocalFiles<Content> read_local_files(const std::vector<std::string>& paths, std::size_t max_bytes,
                                                   const LocalFiles<Content>* previous, const Parse& parse) {
  LocalFiles<Content> files;
  for (const std::string& path : paths) {
    if (std::ranges::count(files, path, &LocalFile<Content>::path) != 0) continue;
    LocalFile<Content>& file = files.emplace_back(LocalFile<Content>{.path = path});
    if (previous != nullptr) {
      const auto before = std::ranges::find(*previous, path, &LocalFile<Content>::path);
      if (before != previous->end()) file = *before;
    }
    auto content = std::make_shared<Content>();
    FileReport report =
        read_local_file(path, max_bytes, [&](std::string&& text) { return parse(file, std::move(text), *content); });
    if (report.message != file.report.message) log_report(report, file.content != nullptr);
    if (report.is_usable) file.content = std::move(content);
    file.report = std::move(report);
  }
  return files;
}

template <typename Content>
[[nodiscard]] std::size_t count_unusable(const LocalFiles<Content>& files) noexcept {
  return std::ranges::count_if(files, [](const auto& file) { return !file.report.is_usable; });
}

}  // namespace larder::resolver
