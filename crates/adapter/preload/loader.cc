#include "preload/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

namespace skipstone {
namespace {

// Every version writes this to its LOG.
constexpr char kMarker[] = "RocksDB version: %s";

Dl_info PlaceOf(const void* address) {
  Dl_info place{};
  dladdr(address, &place);
  return place;
}

// The function that the library's calls of `operator new` have been bound to, or null if it imports none.
const void* OperatorNewOf(void* library) {
  link_map* object;
  if (dlinfo(library, RTLD_DI_LINKMAP, &object) != 0) return nullptr;
  const auto value_of = [&](ElfW(Sxword) tag) {
    const ElfW(Dyn)* entry = object->l_ld;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  };
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(value_of(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(value_of(DT_STRTAB));
  for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    const auto* first = reinterpret_cast<const ElfW(Rela)*>(value_of(table));
    for (const auto& relocation : std::span(first, value_of(bytes) / sizeof *first)) {
      if (std::strcmp(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, "_Znwm") == 0) {
        return *reinterpret_cast<void**>(object->l_addr + relocation.r_offset);
      }
    }
  }
  return nullptr;
}

// A shared object with no code, which only depends on three others.
struct DependencyList {
  DependencyList(const char* first, const char* second, const char* third) {
    header = *static_cast<const ElfW(Ehdr)*>(PlaceOf(kMarker).dli_fbase);
    header.e_entry = header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    header.e_phoff = offsetof(DependencyList, segments);
    header.e_phnum = std::size(segments);
    segments[0] = Segment(PT_LOAD, 0, sizeof *this, sysconf(_SC_PAGESIZE));
    segments[1] = Segment(PT_DYNAMIC, offsetof(DependencyList, dynamic), sizeof dynamic, sizeof(void*));
    // Without this the loader would make every stack executable.
    segments[2] = Segment(PT_GNU_STACK, 0, 0, sizeof(void*));
    std::snprintf(names[0], PATH_MAX, "%s", first);
    std::snprintf(names[1], PATH_MAX, "%s", second);
    std::snprintf(names[2], PATH_MAX, "%s", third);
  }

  static ElfW(Phdr) Segment(unsigned type, size_t offset, size_t size, size_t alignment) {
    ElfW(Phdr) segment{};
    segment.p_type = type;
    segment.p_flags = PF_R | PF_W;
    segment.p_offset = segment.p_vaddr = offset;
    segment.p_filesz = segment.p_memsz = size;
    segment.p_align = alignment;
    return segment;
  }

  ElfW(Ehdr) header;
  ElfW(Phdr) segments[3];
  ElfW(Dyn) dynamic[8] = {{DT_NEEDED, {0}},
                          {DT_NEEDED, {PATH_MAX}},
                          {DT_NEEDED, {2 * PATH_MAX}},
                          {DT_STRTAB, {offsetof(DependencyList, names)}},
                          {DT_STRSZ, {sizeof names}},
                          {DT_SYMTAB, {offsetof(DependencyList, no_symbol)}},
                          {DT_SYMENT, {sizeof no_symbol}},
                          {DT_NULL, {0}}};
  ElfW(Sym) no_symbol{};
  char names[3][PATH_MAX] = {};
};

// libskipstone names no RocksDB, and a JVM or an interpreter loads its own with local scope. Making that
// one global would bind any second copy to the first one's variables, which then are constructed and
// destroyed twice. So both are opened as dependencies of one object, whose scope holds only them.
//
// Each frees memory that the other allocated. RocksDB's `operator new` may have come from jemalloc, the C++ runtime
// or the module that loaded it, so the library that has it is listed first.
void* LoadTogether(const void* rocksdb, const char* library, const char** problem) {
  const void* allocate = OperatorNewOf(LibraryOf(rocksdb));
  const void* allocator = allocate && LibraryOf(allocate) ? allocate : rocksdb;
  const DependencyList list(FileOf(allocator), FileOf(rocksdb), library);
  // The loader knows the object by the name of this descriptor, so it is never closed.
  const int file = memfd_create("skipstone", MFD_CLOEXEC);
  if (file < 0 || write(file, &list, sizeof list) != sizeof list) {
    *problem = "it may not make a file in memory, with memfd_create";
    return nullptr;
  }
  // A debugger opens this name too, and under /proc/self would get a file of its own and might hang on it.
  char process[32] = {}, path[64];
  if (readlink("/proc/self", process, sizeof process - 1) < 0) {
    *problem = "it may not read /proc/self";
    return nullptr;
  }
  std::snprintf(path, sizeof path, "/proc/%s/fd/%d", process, file);
  void* loaded = dlopen(path, RTLD_NOW);
  if (loaded && allocate && OperatorNewOf(dlopen(library, RTLD_NOW)) != allocate) {
    *problem = "it would get another operator new than RocksDB has";
    return nullptr;
  }
  return loaded;
}

// Constants are in read-only segments, or beside the code if the linker made none of those.
int SearchObject(dl_phdr_info* object, size_t, void* found) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  unsigned wanted = PF_R | PF_X;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && segment.p_flags == PF_R) wanted = PF_R;
  }
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_flags != wanted) continue;
    const auto* start = reinterpret_cast<const void*>(object->dlpi_addr + segment.p_vaddr);
    const void* marker = memmem(start, segment.p_filesz, kMarker, sizeof kMarker - 1);
    if (marker && marker != kMarker) {
      *static_cast<const void**>(found) = marker;
      return 1;
    }
  }
  return 0;
}

bool IsLoadedBefore(const void* address, const void* other) {
  const char* files[] = {FileOf(address), FileOf(other)};
  enum { kNeither, kFirst, kOther };
  const auto which = [](dl_phdr_info* object, size_t, void* state) -> int {
    const auto* names = static_cast<const char**>(state);
    if (std::strcmp(object->dlpi_name, names[1]) == 0) return kOther;
    return std::strcmp(object->dlpi_name, names[0]) == 0 ? kFirst : kNeither;
  };
  return dl_iterate_phdr(which, files) == kFirst;
}

}  // namespace

const char* FileOf(const void* address) {
  const char* file = PlaceOf(address).dli_fname;
  return file ? file : "an unknown file";
}

void* LibraryOf(const void* address) {
  Dl_info place;
  link_map* object = nullptr;
  dladdr1(address, &place, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object && *object->l_name ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

void* FindDisplaced(const void* own, const void* caller) {
  const char* name = PlaceOf(own).dli_sname;
  const auto find_from = [&](const void* address) -> void* {
    void* library = address ? LibraryOf(address) : nullptr;
    if (!library) return nullptr;
    void* found = dlsym(library, name);
    dlclose(library);
    return found == own ? nullptr : found;
  };
  void *global = dlsym(RTLD_NEXT, name), *local = find_from(caller);
  // A library that was bound before the global definition was loaded keeps its own.
  if (local && (!global || IsLoadedBefore(local, global))) return local;
  // The caller may reach RocksDB only through the library that loaded it.
  return global ? global : find_from(FindAnyRocksDb());
}

void* LoadLibraryFor(const void* rocksdb, const char** problem) {
  char library[PATH_MAX + 32] = {};
  dlinfo(LibraryOf(kMarker), RTLD_DI_ORIGIN, library);
  std::strcat(library, "/libskipstone.so.1");
  *problem = nullptr;
  const bool is_global = dlsym(RTLD_NEXT, PlaceOf(rocksdb).dli_sname) == rocksdb;
  void* loaded = is_global ? dlopen(library, RTLD_NOW) : LoadTogether(rocksdb, library, problem);
  if (!loaded && !*problem) *problem = dlerror();
  return loaded;
}

const void* FindAnyRocksDb() {
  const void* found = nullptr;
  dl_iterate_phdr(SearchObject, &found);
  return found;
}

}  // namespace skipstone
