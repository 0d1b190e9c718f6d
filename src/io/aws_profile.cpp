#include "io/aws_profile.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "core/base.h"
#include "core/host.h"
#include "core/sync.h"
#include "core/text.h"
#include "io/secrets.h"
#include "io/url.h"

namespace batchmill {
namespace {

// In the order of their file.
using Sections = std::vector<std::pair<std::string, AwsSection>>;

AwsSection* find_section(Sections& sections, const std::string& title) {
  const auto found = std::ranges::find(sections, title, &Sections::value_type::first);
  return found == sections.end() ? nullptr : &found->second;
}

// The AWS command stops at such a fault. Here the keys may come from elsewhere, or not be needed.
void warn_once(const std::string& message) {
  static Mutex mutex;
  static std::set<std::string> told;
  if (const std::lock_guard lock(mutex); !told.insert(message).second) return;
  warn(message);
}

// A line ends with a line feed, a carriage return or both.
std::istringstream lines_of(const std::string& path) {
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  std::string text = stored.str();
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] != '\n') text[at] = '\n';
  }
  return std::istringstream(text);
}

// The dialect is that of Python's configparser. A line that is indented more than a setting goes
// on with its value, and below an empty value such lines are nested settings.
Sections read_sections(const std::string& path) {
  std::istringstream file = lines_of(path);
  Sections sections;
  AwsSection* section = nullptr;
  std::string open_key;
  size_t open_indent = 0;
  int number = 0;
  bool is_sound = true;
  // The line may hold a key, so it is not quoted.
  const auto doubt = [&](std::string_view expected, std::string_view line) {
    if (!std::exchange(is_sound, false)) return;
    warn_once(fmt::format("{}: expected {} in line {}; {}", path, expected, number,
                          line.find('\0') == line.npos
                              ? "correct it, as the AWS command refuses such a file"
                              : "save the file as UTF-8"));
  };
  for (std::string raw; std::getline(file, raw);) {
    if (++number == 1 && raw.starts_with("\xef\xbb\xbf")) raw.erase(0, 3);
    const std::string line = trim_spaces(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t indent = raw.find_first_not_of(" \t");
    const bool goes_on = !open_key.empty() && indent > open_indent;
    if (goes_on && !(*section)[open_key].empty()) continue;
    if (!goes_on && line[0] == '[') {
      const size_t end = line.rfind(']');
      if (end == line.npos) doubt("a closing bracket", raw);
      const std::string title = trim_spaces(line.substr(1, end - 1));
      section = find_section(sections, title);
      if (!section) section = &sections.emplace_back(title, AwsSection{}).second;
      open_key.clear();
      continue;
    }
    const size_t sign = line.find_first_of(goes_on ? "=" : "=:");
    if (!section || sign == 0 || sign == line.npos) {
      doubt(section ? "name = value" : "a section such as [default]", raw);
      continue;
    }
    std::string key = trim_spaces(line.substr(0, sign));
    if (goes_on) {
      key = fmt::format("{}.{}", open_key, key);
    } else {
      key = open_key = lower_case(key);
      open_indent = indent;
    }
    (*section)[key] = trim_spaces(line.substr(sign + 1));
  }
  if (const AwsSection* shared = find_section(sections, "DEFAULT")) {
    for (auto& named : sections) named.second.merge(AwsSection(*shared));
  }
  return sections;
}

Sections read_file(const char* variable, const char* name) {
  const std::string path = first_variable({variable});
  return read_sections(expand_home(path.empty() ? fmt::format("~/.aws/{}", name) : path));
}

// The config file's last section "<kind> <name>", in which the name may be quoted.
const AwsSection* find_in_config(const Sections& config, std::string_view kind,
                                 const std::string& name) {
  const AwsSection* found = nullptr;
  for (const auto& [title, section] : config) {
    const size_t space = std::min(title.find_first_of(" \t"), title.size());
    std::string own = trim_spaces(title.substr(space));
    if (own.size() > 1 && (own[0] == '"' || own[0] == '\'') && own.back() == own[0]) {
      own = own.substr(1, own.size() - 2);
    }
    const bool is_default = kind == "profile" && title == "default" && name == title;
    if (is_default || (title.substr(0, space) == kind && own == name)) found = &section;
  }
  return found;
}

}  // namespace

AwsProfile read_aws_profile() {
  const Sections config = read_file("AWS_CONFIG_FILE", "config");
  Sections credentials = read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  AwsProfile profile{first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"})};
  if (profile.name.empty()) profile.name = "default";
  const AwsSection* first = find_section(credentials, profile.name);
  const AwsSection* second = find_in_config(config, "profile", profile.name);
  if (profile.name != "default" && !first && !second) {
    fail<ValueError>("the AWS profile '{}' is in neither the credentials nor the config file",
                     profile.name);
  }
  for (const AwsSection* section : {first, second}) {
    if (!section) continue;
    profile.settings.merge(AwsSection(*section));
    if (!profile.keys.contains("aws_access_key_id") &&
        (section->contains("aws_access_key_id") || section->contains("aws_secret_access_key"))) {
      profile.keys = *section;
    }
  }
  if (const std::string name = profile.settings["services"]; !name.empty()) {
    const AwsSection* services = find_in_config(config, "services", name);
    if (!services) {
      warn_once(
          fmt::format("the AWS profile '{0}' names the services '{1}', so the config file needs a "
                      "section [services {1}]",
                      profile.name, name));
    } else if (const auto endpoint = services->find("s3.endpoint_url");
               endpoint != services->end()) {
      profile.settings[endpoint->first] = endpoint->second;
    }
  }
  return profile;
}

}  // namespace batchmill
