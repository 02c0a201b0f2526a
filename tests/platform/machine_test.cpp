#include "host/core/platform/machine.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>
#include <set>
#include <thread>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

constexpr size_t kAvailable = size_t{8} << 30;

class Machine : public testing::Test {
 protected:
  Machine() {
    write("proc/meminfo", "MemTotal: 16777216 kB\nMemFree: 1024 kB\nMemAvailable:  8388608 kB\n");
  }

  void write(std::string_view name, std::string_view text) { write_file(root_ / name, text); }

  void join_version_2() {
    write("proc/self/cgroup", "0::/user.slice/app:1.scope\n");
    write("proc/self/mountinfo",
          "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
          "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  // As in a container without a cgroup namespace, on a host that mounts both versions.
  void join_version_1() {
    write("proc/self/cgroup",
          "5:cpuset:/other\n4:memory:/docker/a b\n3:cpu,cpuacct:/docker/a b\n0::/\n");
    write("proc/self/mountinfo",
          "31 22 0:27 /other /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
          "32 22 0:28 /docker/a\\040b /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
          "33 22 0:29 /docker/a\\040b /cg/memory ro - cgroup cgroup rw,memory\n"
          "34 22 0:29 /docker/neighbour /cg/neighbour ro - cgroup cgroup rw,memory\n"
          "35 22 0:30 / /cg/unified ro - cgroup2 cgroup2 rw\n");
  }

  size_t cores() const { return usable_cores(root_.path()); }
  size_t memory() const { return free_memory(root_.path()); }

  TempDir root_;
};

// The kernel's own account: the threads of one core have the same list of siblings.
size_t cores_by_kernel() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    std::string siblings;
    std::ifstream(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        siblings;
    cores.insert(siblings);
  }
  return cores.size();
}

TEST_F(Machine, CountsPhysicalCoresSilently) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(cores(), cores_by_kernel());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Machine, KeepsToTheAffinityMask) {
  std::jthread([this] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(cores(), 1);
  }).join();
}

TEST_F(Machine, KeepsToTheQuotaOfAnAncestor) {
  join_version_2();
  write("sys/fs/cgroup/user.slice/app:1.scope/cpu.max", "max 100000\n");
  EXPECT_EQ(cores(), cores_by_kernel());
  for (const auto& [quota, whole] :
       {std::pair{10000, 1}, {99000, 1}, {100000, 2}, {9000000, 180}}) {
    write("sys/fs/cgroup/user.slice/cpu.max", fmt::format("{} 50000\n", quota));
    EXPECT_EQ(cores(), std::min<size_t>(cores_by_kernel(), whole)) << quota;
  }
}

TEST_F(Machine, KeepsToAVersion1Quota) {
  join_version_1();
  write("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cores(), cores_by_kernel());
  write("cg/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(cores(), 1);
}

TEST_F(Machine, FreeMemoryIsMemAvailableWithoutALimit) {
  EXPECT_EQ(memory(), kAvailable);
  join_version_2();
  write("sys/fs/cgroup/user.slice/memory.max", "max\n");
  write("sys/fs/cgroup/user.slice/memory.current", "1000\n");
  EXPECT_EQ(memory(), kAvailable);
}

TEST_F(Machine, PageCacheIsFreeButSharedMemoryIsNot) {
  join_version_2();
  write("sys/fs/cgroup/user.slice/memory.max", "10000\n");
  write("sys/fs/cgroup/user.slice/memory.current", "9000\n");
  write("sys/fs/cgroup/user.slice/memory.stat",
        "anon 1000\nfile 8000\nshmem 500\ninactive_file 7000\nactive_file 500\n");
  EXPECT_EQ(memory(), 8500);
  write("sys/fs/cgroup/user.slice/app:1.scope/memory.high", "4000\n");
  EXPECT_EQ(memory(), 4000);
  write("sys/fs/cgroup/user.slice/app:1.scope/memory.current", "4100\n");
  EXPECT_EQ(memory(), 0);
}

TEST_F(Machine, KeepsToItsOwnVersion1MemoryLimit) {
  join_version_1();
  write("cg/neighbour/memory.limit_in_bytes", "1\n");
  write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("cg/memory/memory.usage_in_bytes", "6000\n");
  write("cg/memory/memory.stat",
        "active_file 1\ntotal_inactive_file 3000\ntotal_active_file 2000\n");
  EXPECT_EQ(memory(), kAvailable);
  write("cg/memory/memory.limit_in_bytes", "10000\n");
  EXPECT_EQ(memory(), 9000);
}

TEST_F(Machine, KeepsToTheAddressSpaceThatIsLeft) {
  write("proc/self/status", "VmPeak:\t 9000 kB\nVmSize:\t 3000 kB\nVmData:\t 1000 kB\n");
  const auto limit = [&](const char* data, const char* address) {
    write("proc/self/limits",
          fmt::format(
              "Max data size  {}  999999999  bytes\nMax address space  {}  unlimited  bytes\n",
              data, address));
    return free_address_space(root_.path());
  };
  EXPECT_EQ(limit("unlimited", "4096000"), 1024000);
  EXPECT_EQ(limit("1536000", "4096000"), 512000);
  EXPECT_EQ(memory(), 512000);
  write("proc/meminfo", "CommitLimit:  500 kB\nCommitted_AS:  400 kB\n");
  EXPECT_EQ(limit("unlimited", "unlimited"), SIZE_MAX);
  write("proc/sys/vm/overcommit_memory", "2\n");
  EXPECT_EQ(limit("unlimited", "unlimited"), 102400);
}

TEST_F(Machine, SaysWhenMemoryIsUnknown) {
  write("proc/meminfo", "MemTotal: 16777216 kB\n");
  EXPECT_THAT(error_of([&] { memory(); }), testing::HasSubstr("MemAvailable"));
}

}  // namespace
}  // namespace tensai::test
