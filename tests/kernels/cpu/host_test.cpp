#include "kernels/cpu/host.h"

#include <gtest/gtest.h>

#include "tests/support/test_data.h"

namespace taper {
namespace {

std::size_t roomWith(const std::map<Path, std::string>& files) {
  const ScratchFolder root;
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content;
  }
  return roomInControlGroups(root / "");
}

TEST(ControlGroups, TheTightestAncestorSetsTheRoom) {
  EXPECT_EQ(roomWith({{"proc/self/cgroup", "0::/jobs/7\n"},
                      {"sys/fs/cgroup/jobs/7/memory.max", "max\n"},
                      {"sys/fs/cgroup/jobs/memory.max", "5000\n"},
                      {"sys/fs/cgroup/jobs/memory.stat", "anon 1000\nfile 3000\n"}}),
            4000);
}

TEST(ControlGroups, AContainerOfVersionOneSeesItsOwnGroupAtTheTop) {
  EXPECT_EQ(roomWith({{"proc/self/cgroup", "5:pids:/\n4:memory:/docker/abc\n0::/\n"},
                      {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n"},
                      {"sys/fs/cgroup/memory/memory.stat", "total_cache 9\ntotal_rss 500\n"}}),
            7500);
}

}  // namespace
}  // namespace taper
