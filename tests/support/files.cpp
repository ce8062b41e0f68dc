#include "support/files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "os/descriptor.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::support {

namespace fs = std::filesystem;

TempFolder::TempFolder(const std::string& parent) : path_{fs::absolute(parent) / "tuowei2-XXXXXX"} {
  if (mkdtemp(path_.data()) == nullptr) os::throw_errno("make a folder in " + parent);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  const std::ifstream file{path, std::ios::binary};
  if (!file) os::throw_errno("read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

void write_file(const std::string& path, std::string_view content) {
  std::ofstream file{path, std::ios::binary};
  if (!(file << content << std::flush)) os::throw_errno("write " + path);
}

void make_folder(const std::string& path) { fs::create_directories(path); }

void copy_folder(const std::string& from, const std::string& to) {
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::overwrite_existing);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator{path}) paths.push_back(entry.path());
  std::ranges::sort(paths);
  return paths;
}

std::uint64_t folder_bytes(const std::string& path) {
  std::uint64_t bytes = 0;
  for (const std::string& file : list_folder(path)) {
    struct stat status{};
    if (stat(file.c_str(), &status) == 0) bytes += std::uint64_t{S_BLKSIZE} * status.st_blocks;
  }
  return bytes;
}

std::string program(std::string_view name) {
  const fs::path self = fs::read_symlink("/proc/self/exe");
  for (fs::path folder = self.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::is_regular_file(folder / name)) return folder / name;
  }
  throw Error{TUOWEI2_NOT_FOUND,
              std::string{name} + " is not beside or above " + self.string() + ": build it"};
}

}  // namespace tuowei2::support
