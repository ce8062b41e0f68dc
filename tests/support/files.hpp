// Temporary folders and whole files. Failures throw.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tuowei2::support {

/// A new folder that goes, with all in it, when this does.
class TempFolder {
 public:
  /// /var/tmp is the default because /tmp is often in memory.
  explicit TempFolder(const std::string& parent = "/var/tmp");
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string{name}; }

 private:
  std::string path_;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view content);
void make_folder(const std::string& path);
void copy_folder(const std::string& from, const std::string& to);
/// The paths of what is in it, sorted.
std::vector<std::string> list_folder(const std::string& path);
/// The disk space that its files take.
std::uint64_t folder_bytes(const std::string& path);

/// The path of one of our programs, such as "tuowei2d": beside this one, or in the nearest folder above.
std::string program(std::string_view name);

}  // namespace tuowei2::support
