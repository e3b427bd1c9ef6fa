#pragma once

#include <string>

namespace voxmill {

/// How S3 is reached, from the variables and the files of AWS's own tools. No server is asked.
struct S3Account {
  std::string endpoint;  ///< Empty for AWS.
  std::string region;
  std::string key;  ///< Empty for anonymous requests.
  std::string secret;
  std::string token;
  std::string certificates;

  static S3Account find();
};

}  // namespace voxmill
