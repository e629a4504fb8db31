workspace(name = "tf_fingerprint_ext_workspace")

# Bazel 7 asks for these three even though it has the rules built in. One local stand-in keeps the
# build free of downloads; a workspace that depends on this one brings the real rules_python.
local_repository(
    name = "rules_python",
    path = "bazel/rules",
)

local_repository(
    name = "rules_cc",
    path = "bazel/rules",
)

local_repository(
    name = "bazel_skylib",
    path = "bazel/rules",
)
