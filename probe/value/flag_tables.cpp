#include "probe/value/flag_tables.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.h"

namespace probe {
namespace {

/// A flag is NAME=BITS, or NAME=NUMBER/MASK for a number within some bits. Both are in `radix`.
struct FlagTable {
  std::string_view prefix;
  int radix = 16;
  std::string_view flags;
};

constexpr auto kAbiTables = std::to_array<FlagTable>({
    {"O_", 8,
     "RDONLY=0/3 WRONLY=1/3 RDWR=2/3 CREAT=100 EXCL=200 NOCTTY=400 TRUNC=1000 APPEND=2000 "
     "NONBLOCK=4000 DSYNC=10000 SYNC=4010000 ASYNC=20000 NOATIME=1000000 CLOEXEC=2000000 "
     "PATH=10000000"},
    {"S_I", 8,
     "FIFO=10000/170000 FCHR=20000/170000 FDIR=40000/170000 FBLK=60000/170000 FREG=100000/170000 "
     "FLNK=120000/170000 FSOCK=140000/170000 SUID=4000 SGID=2000 SVTX=1000 RUSR=400 WUSR=200 "
     "XUSR=100 RGRP=40 WGRP=20 XGRP=10 ROTH=4 WOTH=2 XOTH=1"},
    {"AT_", 16,
     "SYMLINK_NOFOLLOW=100 SYMLINK_FOLLOW=400 NO_AUTOMOUNT=800 EMPTY_PATH=1000 "
     "STATX_FORCE_SYNC=2000 STATX_DONT_SYNC=4000 RECURSIVE=8000"},
    {"PROT_", 16, "NONE=0/7 READ=1 WRITE=2 EXEC=4 SEM=8 GROWSDOWN=1000000 GROWSUP=2000000"},
    {"MAP_", 16,
     "SHARED=1/f PRIVATE=2/f SHARED_VALIDATE=3/f FIXED=10 ANONYMOUS=20 GROWSDOWN=100 DENYWRITE=800 "
     "EXECUTABLE=1000 LOCKED=2000 NORESERVE=4000 POPULATE=8000 NONBLOCK=10000 STACK=20000 "
     "HUGETLB=40000 SYNC=80000 FIXED_NOREPLACE=100000"},
    {"CLONE_", 16,
     "VM=100 FS=200 FILES=400 SIGHAND=800 PIDFD=1000 PTRACE=2000 VFORK=4000 PARENT=8000 "
     "THREAD=10000 NEWNS=20000 SYSVSEM=40000 SETTLS=80000 PARENT_SETTID=100000 "
     "CHILD_CLEARTID=200000 DETACHED=400000 UNTRACED=800000 CHILD_SETTID=1000000 NEWCGROUP=2000000 "
     "NEWUTS=4000000 NEWIPC=8000000 NEWUSER=10000000 NEWPID=20000000 NEWNET=40000000 IO=80000000 "
     "CLEAR_SIGHAND=100000000 INTO_CGROUP=200000000"},
    {"MSG_", 16,
     "OOB=1 PEEK=2 DONTROUTE=4 CTRUNC=8 TRUNC=20 DONTWAIT=40 EOR=80 WAITALL=100 CONFIRM=800 "
     "ERRQUEUE=2000 NOSIGNAL=4000 MORE=8000 WAITFORONE=10000 BATCH=40000 ZEROCOPY=4000000 "
     "FASTOPEN=20000000 CMSG_CLOEXEC=40000000"},
    {"MS_", 16,
     "RDONLY=1 NOSUID=2 NODEV=4 NOEXEC=8 SYNCHRONOUS=10 REMOUNT=20 MANDLOCK=40 DIRSYNC=80 "
     "NOSYMFOLLOW=100 NOATIME=400 NODIRATIME=800 BIND=1000 MOVE=2000 REC=4000 SILENT=8000 "
     "POSIXACL=10000 UNBINDABLE=20000 PRIVATE=40000 SLAVE=80000 SHARED=100000 RELATIME=200000 "
     "I_VERSION=800000 STRICTATIME=1000000 LAZYTIME=2000000"},
    {"EPOLL", 16,
     "IN=1 PRI=2 OUT=4 ERR=8 HUP=10 NVAL=20 RDNORM=40 RDBAND=80 WRNORM=100 WRBAND=200 MSG=400 "
     "RDHUP=2000 EXCLUSIVE=10000000 WAKEUP=20000000 ONESHOT=40000000 ET=80000000"},
    {"RENAME_", 16, "NOREPLACE=1 EXCHANGE=2 WHITEOUT=4"},
    {"RWF_", 16, "HIPRI=1 DSYNC=2 SYNC=4 NOWAIT=8 APPEND=10 NOAPPEND=20 ATOMIC=40"},
    {"FALLOC_FL_", 16,
     "KEEP_SIZE=1 PUNCH_HOLE=2 COLLAPSE_RANGE=8 ZERO_RANGE=10 INSERT_RANGE=20 UNSHARE_RANGE=40"},
    {"STATX_", 16,
     "TYPE=1 MODE=2 NLINK=4 UID=8 GID=10 ATIME=20 MTIME=40 CTIME=80 INO=100 SIZE=200 BLOCKS=400 "
     "BTIME=800 MNT_ID=1000 DIOALIGN=2000 MNT_ID_UNIQUE=4000"},
});

constexpr auto kKernelTables = std::to_array<FlagTable>({
    {"FMODE_", 16,
     "READ=1 WRITE=2 LSEEK=4 PREAD=8 PWRITE=10 EXEC=20 32BITHASH=200 64BITHASH=400 NOCMTIME=800 "
     "RANDOM=1000 PATH=4000 ATOMIC_POS=8000 WRITER=10000 CAN_READ=20000 CAN_WRITE=40000 "
     "OPENED=80000 CREATED=100000 STREAM=200000 CAN_ODIRECT=400000 NOREUSE=800000 NOWAIT=8000000 "
     "NEED_UNMOUNT=10000000 NOACCOUNT=20000000"},
    {"VM_", 16,
     "READ=1 WRITE=2 EXEC=4 SHARED=8 MAYREAD=10 MAYWRITE=20 MAYEXEC=40 MAYSHARE=80 GROWSDOWN=100 "
     "UFFD_MISSING=200 PFNMAP=400 UFFD_WP=1000 LOCKED=2000 IO=4000 SEQ_READ=8000 RAND_READ=10000 "
     "DONTCOPY=20000 DONTEXPAND=40000 LOCKONFAULT=80000 ACCOUNT=100000 NORESERVE=200000 "
     "HUGETLB=400000 SYNC=800000 WIPEONFORK=2000000 DONTDUMP=4000000 SOFTDIRTY=8000000 "
     "MIXEDMAP=10000000 HUGEPAGE=20000000 NOHUGEPAGE=40000000 MERGEABLE=80000000"},
    {"MAY_", 16, "EXEC=1 WRITE=2 READ=4 APPEND=8 ACCESS=10 OPEN=20 CHDIR=40 NOT_BLOCK=80"},
    {"ATTR_", 16,
     "MODE=1 UID=2 GID=4 SIZE=8 ATIME=10 MTIME=20 CTIME=40 ATIME_SET=80 MTIME_SET=100 FORCE=200 "
     "KILL_SUID=800 KILL_SGID=1000 FILE=2000 KILL_PRIV=4000 OPEN=8000 TIMES_SET=10000 TOUCH=20000"},
});

std::vector<schema::Enumerator> flags_in_tables(std::span<const FlagTable> tables,
                                                std::string_view prefix) {
  std::vector<schema::Enumerator> flags;
  const auto table = std::ranges::find(tables, prefix, &FlagTable::prefix);
  if (table == tables.end()) return flags;
  for (const std::string_view item : base::words(table->flags)) {
    const std::vector<std::string_view> sides = base::split(item, '=');
    const std::vector<std::string_view> numbers = base::split(sides.at(1), '/');
    const auto number = [&](std::size_t index) {
      return index < numbers.size()
                 ? base::parse_integer<std::uint64_t>(numbers[index], table->radix).value()
                 : 0;
    };
    flags.push_back(
        {std::string(prefix).append(sides[0]), static_cast<std::int64_t>(number(0)), number(1)});
  }
  return flags;
}

}  // namespace

std::vector<schema::Enumerator> abi_flags(std::string_view prefix,
                                          const arch::Architecture& architecture) {
  std::vector<schema::Enumerator> flags = flags_in_tables(kAbiTables, prefix);
  // A mode reads from its high bits down, as its table is.
  if (flags.empty() || prefix == "S_I") return flags;
  for (const arch::AbiFlag& flag : architecture.own_flags) {
    if (flag.name.starts_with(prefix))
      flags.push_back({std::string(flag.name), static_cast<std::int64_t>(flag.bits)});
  }
  // From the lowest bit up. O_SYNC includes O_DSYNC, and so comes before it.
  std::ranges::stable_sort(flags, {}, [](const schema::Enumerator& flag) {
    const std::uint64_t bits = flag.mask != 0 ? flag.mask : static_cast<std::uint64_t>(flag.number);
    return std::pair(std::countr_zero(bits), -std::popcount(bits));
  });
  return flags;
}

std::vector<schema::Enumerator> lasting_kernel_flags(std::string_view prefix) {
  return flags_in_tables(kKernelTables, prefix);
}

std::vector<std::string> tabled_families() {
  std::vector<std::string> prefixes;
  for (const FlagTable& table : kAbiTables) prefixes.emplace_back(table.prefix);
  for (const FlagTable& table : kKernelTables) prefixes.emplace_back(table.prefix);
  return prefixes;
}

}  // namespace probe
