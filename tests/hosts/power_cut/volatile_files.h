// A file system that keeps track of what has been synced, and can say what a power cut might leave.
//
// Every call goes on to the real files, but for the syncs. A cut disturbs nothing: it is only a copy of the
// records here, from which `Image::WriteTo` later makes a folder.
#pragma once

#include <rocksdb/file_system.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <random>

// The files as they are after a cut, by their paths from the root.
struct Image {
  void WriteTo(const std::filesystem::path& root) const {
    for (const auto& [path, bytes] : files) {
      std::filesystem::create_directories((root / path).parent_path());
      std::ofstream(root / path, std::ios::binary) << bytes;
    }
  }

  std::map<std::filesystem::path, std::string> files;
  // How many files lack some of what was written to them, and how many changes to folders were undone.
  int torn_files = 0, lost_entries = 0;
};

class VolatileFiles : public rocksdb::FileSystemWrapper {
 public:
  using IOStatus = rocksdb::IOStatus;
  using Path = const std::string&;
  using IOOptions = const rocksdb::IOOptions&;
  using FileOptions = const rocksdb::FileOptions&;
  using Debug = rocksdb::IODebugContext*;

  // Whatever is under `root` already counts as synced.
  explicit VolatileFiles(std::filesystem::path root)
      : FileSystemWrapper(rocksdb::FileSystem::Default()), root_(std::move(root)) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root_)) {
      const auto file = std::make_shared<File>();
      if (entry.is_regular_file()) {
        std::ifstream stream(entry.path(), std::ios::binary);
        file->bytes.assign(std::istreambuf_iterator<char>(stream), {});
        file->synced = file->bytes.size();
      }
      Folder& folder = folders_[entry.path().parent_path()];
      folder.present[entry.path().filename()] = folder.synced[entry.path().filename()] = file;
    }
  }

  const char* Name() const override { return "VolatileFiles"; }

  // `observer` is called just before and just after each change, while no other can be made. It may call `Cut`.
  void Observe(std::function<void()> observer) {
    const std::lock_guard lock(mutex_);
    observer_ = std::move(observer);
  }

  Image Cut(std::mt19937_64& random) const {
    Image image;
    CutFolder(root_, random, &image);
    return image;
  }

  IOStatus NewWritableFile(Path path, FileOptions options, std::unique_ptr<rocksdb::FSWritableFile>* opened,
                           Debug debug) override {
    return Change([&] { return target()->NewWritableFile(path, options, opened, debug); },
                  [&] {
                    const auto file = std::make_shared<File>();
                    Enter(path, file);
                    *opened = std::make_unique<Writer>(std::move(*opened), *this, file);
                  });
  }

  IOStatus ReopenWritableFile(Path path, FileOptions options, std::unique_ptr<rocksdb::FSWritableFile>* opened,
                              Debug debug) override {
    return Change([&] { return target()->ReopenWritableFile(path, options, opened, debug); },
                  [&] { *opened = std::make_unique<Writer>(std::move(*opened), *this, Find(path)); });
  }

  IOStatus NewDirectory(Path path, IOOptions options, std::unique_ptr<rocksdb::FSDirectory>* opened,
                        Debug debug) override {
    const IOStatus status = target()->NewDirectory(path, options, opened, debug);
    if (status.ok()) *opened = std::make_unique<Directory>(std::move(*opened), *this, path);
    return status;
  }

  IOStatus CreateDirIfMissing(Path path, IOOptions options, Debug debug) override {
    return Change([&] { return target()->CreateDirIfMissing(path, options, debug); },
                  [&] {
                    if (!Find(path)) Enter(path, std::make_shared<File>());
                    folders_[path];
                  });
  }

  IOStatus DeleteDir(Path path, IOOptions options, Debug debug) override {
    return Change([&] { return target()->DeleteDir(path, options, debug); }, [&] { Enter(path, nullptr); });
  }

  IOStatus DeleteFile(Path path, IOOptions options, Debug debug) override {
    return Change([&] { return target()->DeleteFile(path, options, debug); }, [&] { Enter(path, nullptr); });
  }

  IOStatus LinkFile(Path from, Path to, IOOptions options, Debug debug) override {
    return Change([&] { return target()->LinkFile(from, to, options, debug); }, [&] { Enter(to, Find(from)); });
  }

  IOStatus RenameFile(Path from, Path to, IOOptions options, Debug debug) override {
    return Change([&] { return target()->RenameFile(from, to, options, debug); },
                  [&] {
                    Enter(to, Find(from));
                    Enter(from, nullptr);
                  });
  }

 private:
  struct File {
    std::string bytes;
    size_t synced = 0;
  };

  // A name with no file has been removed.
  using Entries = std::map<std::string, std::shared_ptr<File>>;

  struct Folder {
    Entries present, synced;
    // The changes since the last sync, in order.
    std::vector<Entries::value_type> changes;
  };

  struct Writer : rocksdb::FSWritableFileOwnerWrapper {
    Writer(std::unique_ptr<FSWritableFile> real, VolatileFiles& owner, std::shared_ptr<File> written)
        : FSWritableFileOwnerWrapper(std::move(real)), files(owner), file(std::move(written)) {}

    IOStatus Append(const rocksdb::Slice& data, IOOptions options, Debug debug) override {
      return files.Change([&] { return target()->Append(data, options, debug); },
                          [&] { file->bytes += data.ToStringView(); });
    }
    IOStatus Append(const rocksdb::Slice& data, IOOptions options, const rocksdb::DataVerificationInfo&,
                    Debug debug) override {
      return Append(data, options, debug);
    }
    IOStatus Sync(IOOptions, Debug) override {
      return files.Change([] { return IOStatus::OK(); }, [&] { file->synced = file->bytes.size(); });
    }
    IOStatus Fsync(IOOptions options, Debug debug) override { return Sync(options, debug); }

    VolatileFiles& files;
    const std::shared_ptr<File> file;
  };

  struct Directory : rocksdb::FSDirectoryWrapper {
    Directory(std::unique_ptr<FSDirectory> real, VolatileFiles& owner, std::string name)
        : FSDirectoryWrapper(std::move(real)), files(owner), path(std::move(name)) {}

    IOStatus Fsync(IOOptions, Debug) override {
      return files.Change([] { return IOStatus::OK(); },
                          [&] {
                            Folder& folder = files.folders_[path];
                            folder.synced = folder.present;
                            folder.changes.clear();
                          });
    }
    IOStatus FsyncWithDirOptions(IOOptions options, Debug debug, const rocksdb::DirFsyncOptions&) override {
      return Fsync(options, debug);
    }

    VolatileFiles& files;
    const std::string path;
  };

  IOStatus Change(const std::function<IOStatus()>& make, const std::function<void()>& record) {
    const std::lock_guard lock(mutex_);
    if (observer_) observer_();
    const IOStatus status = make();
    if (status.ok()) record();
    if (observer_) observer_();
    return status;
  }

  std::shared_ptr<File> Find(const std::filesystem::path& path) {
    return folders_[path.parent_path()].present[path.filename()];
  }

  void Enter(const std::filesystem::path& path, const std::shared_ptr<File>& file) {
    Folder& folder = folders_[path.parent_path()];
    folder.present[path.filename()] = file;
    folder.changes.emplace_back(path.filename(), file);
  }

  // RocksDB relies on a folder's changes reaching the disk in order. Skipstone must not, so any of those in
  // its own folder may be lost.
  void CutFolder(const std::filesystem::path& path, std::mt19937_64& random, Image* image) const {
    const Folder& folder = folders_.at(path);
    Entries entries = folder.synced;
    const size_t in_order = random() % (folder.changes.size() + 1);
    for (size_t i = 0; i < folder.changes.size(); ++i) {
      const bool survives = path.filename() == "skipstone" ? random() % 2 : i < in_order;
      if (survives) entries[folder.changes[i].first] = folder.changes[i].second;
      image->lost_entries += !survives;
    }
    for (const auto& [name, file] : entries) {
      if (!file) continue;
      if (folders_.contains(path / name)) {
        CutFolder(path / name, random, image);
        continue;
      }
      const std::string& left = image->files[(path / name).lexically_relative(root_)] = Tear(name, *file, random);
      image->torn_files += left != file->bytes;
    }
  }

  // The part that was not synced is cut short anywhere, and some of its sectors may read as zeros. A MANIFEST is
  // only cut short, because RocksDB refuses one with a hole in it.
  static std::string Tear(const std::string& name, const File& file, std::mt19937_64& random) {
    constexpr size_t kSector = 512;
    std::string bytes = file.bytes;
    if (random() % 2) bytes.resize(file.synced + random() % (bytes.size() - file.synced + 1));
    if (name.starts_with("MANIFEST") || random() % 2) return bytes;
    for (size_t at = file.synced; at < bytes.size(); at += kSector - at % kSector) {
      if (random() % 4 == 0) std::fill_n(&bytes[at], std::min(kSector - at % kSector, bytes.size() - at), '\0');
    }
    return bytes;
  }

  const std::filesystem::path root_;
  std::mutex mutex_;
  std::map<std::filesystem::path, Folder> folders_;
  std::function<void()> observer_;
};
