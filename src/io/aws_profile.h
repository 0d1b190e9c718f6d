#pragma once

#include <map>
#include <string>

namespace batchmill {

/// One profile's settings. Those nested below another, such as "s3", are named "s3.<name>".
using AwsSection = std::map<std::string, std::string>;

struct AwsProfile {
  std::string name;
  /// Of both files, and of the profile's `services` section.
  AwsSection settings;
  /// Of the one file that holds its keys, since a token belongs to its own keys alone.
  AwsSection keys;
};

/// The profile that the AWS_* variables select, as the AWS command reads it. Throws ValueError if
/// it does not exist or a file is malformed.
AwsProfile read_aws_profile();

}  // namespace batchmill
