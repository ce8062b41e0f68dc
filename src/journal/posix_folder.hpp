// Real files.
#pragma once

#include "journal/disk.hpp"

namespace tuowei2::journal {

/// For reading only: takes no lock.
std::unique_ptr<Folder> open_folder(const std::string& path);

/// Takes the folder's lock, and waits for a dead process's late writes. Throws if a supervisor is using it.
std::unique_ptr<Folder> lock_folder(const std::string& path);

/// For a file of such a folder.
int descriptor_of(const File& file);

}  // namespace tuowei2::journal
