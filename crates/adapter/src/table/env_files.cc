// Whole files of ours, in the file system of a database's Env.
#include <cstring>

#include "src/table/source.h"

namespace skipstone {
namespace {

Status UnlessMissing(const Status& status) {
  return status.IsPathNotFound() || status.IsNotFound() ? Status::OK() : status;
}

}  // namespace

extern "C" {

FileStatus sk_file_status(const TableSource* source, Bytes path, Text* error) noexcept {
  FileStatus file{};
  Attempt(error, [&]() -> Status {
    const std::string name = SliceOf(path).ToString();
    const Status found = source->fs->FileExists(name, {}, nullptr);
    if (!found.ok()) return UnlessMissing(found);
    file.exists = true;
    // Not every file system keeps times.
    source->fs->GetFileModificationTime(name, {}, &file.modified, nullptr).PermitUncheckedError();
    return source->fs->GetFileSize(name, {}, &file.len, nullptr);
  });
  return file;
}

void sk_file_read(const TableSource* source, Bytes path, uint64_t offset, uint8_t* buffer,
                  size_t len, Text* error) noexcept {
  Attempt(error, [&]() -> Status {
    std::unique_ptr<FSRandomAccessFile> file;
    Status status = source->fs->NewRandomAccessFile(SliceOf(path).ToString(), {}, &file, nullptr);
    char* const place = reinterpret_cast<char*>(buffer);
    Slice read;
    if (status.ok()) status = file->Read(offset, len, {}, &read, place, nullptr);
    if (!status.ok()) return status;
    if (read.size() != len) return Status::IOError("the file ends early");
    std::memmove(place, read.data(), len);
    return status;
  });
}

void sk_file_write(const TableSource* source, Bytes folder, Bytes temporary, Bytes path,
                   Bytes contents, Text* error) noexcept {
  Attempt(error, [&] {
    FileSystem* fs = source->fs.get();
    const std::string draft = SliceOf(temporary).ToString();
    Status status = fs->CreateDirIfMissing(SliceOf(folder).ToString(), {}, nullptr);
    if (status.ok()) status = WriteStringToFile(fs, SliceOf(contents), draft, /*should_sync=*/true);
    if (status.ok()) status = fs->RenameFile(draft, SliceOf(path).ToString(), {}, nullptr);
    if (!status.ok()) fs->DeleteFile(draft, {}, nullptr).PermitUncheckedError();
    return status;
  });
}

void sk_file_remove(const TableSource* source, Bytes path, bool is_folder, Text* error) noexcept {
  Attempt(error, [&] {
    const std::string name = SliceOf(path).ToString();
    return UnlessMissing(is_folder ? source->fs->DeleteDir(name, {}, nullptr)
                                   : source->fs->DeleteFile(name, {}, nullptr));
  });
}

void sk_folder_list(const TableSource* source, Bytes folder, const Sink<Bytes>* names,
                    Text* error) noexcept {
  Attempt(error, [&] {
    std::vector<std::string> all;
    const std::string path = SliceOf(folder).ToString();
    const Status status = source->fs->GetChildren(path, {}, &all, nullptr);
    // The POSIX file system also says NotFound for a folder that it has no permission to list.
    if (status.IsNotFound() && source->fs->FileExists(path, {}, nullptr).ok()) {
      return Status::IOError("the folder exists, but cannot be listed");
    }
    for (const std::string& name : all) Give(names, BytesOf(name));
    return UnlessMissing(status);
  });
}

}  // extern "C"
}  // namespace skipstone
