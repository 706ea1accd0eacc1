// What twins must agree on, written to standard output, one line for each call.
#pragma once

#include <rocksdb/status.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <string>

class Transcript {
 public:
  explicit Transcript(std::string folder) : folder_(std::move(folder)) {}

  // Flushes, so that a crash leaves all the lines before it.
  void Say(const std::string& call, const std::string& result) const {
    std::string line = call + " -> " + result;
    for (size_t at; (at = line.find(folder_)) != line.npos;) line.replace(at, folder_.size(), "DB");
    std::cout << line << std::endl;
  }

  void Say(const std::string& call, const rocksdb::Status& status) const {
    Say(call, status.ToString());
  }

  void OptionsFile(const std::string& name) const {
    std::ifstream file(folder_ + "/" + name);
    for (std::string line; std::getline(file, line);) {
      if (line.find_first_not_of(' ') != line.npos && line[0] != '#') Say("OPTIONS", line);
    }
  }

  // A file's kind is its name without the digits.
  void KindsOfFiles(const std::string& when, bool except_sidecars) const {
    std::set<std::string> kinds;
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, missing)) {
      std::string name = entry.path().filename();
      std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
      kinds.insert(name);
    }
    if (except_sidecars) kinds.erase("skipstone");
    std::string listed = missing ? "no folder" : "a folder with";
    for (const std::string& kind : kinds) listed += " " + kind;
    Say("files " + when, listed);
  }

 private:
  const std::string folder_;
};

inline std::string Answer(const rocksdb::Status& status, const std::string& value) {
  return status.ok() ? value : status.ToString();
}
