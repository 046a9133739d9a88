#include "bpf/paths.h"

#include <linux/magic.h>

#include <climits>

// A path is found from its last name to its first, so it is written from the end of a buffer toward
// its start. No lock can be taken. A dentry's sequence count tells whether its name and its parent
// belong together, and the number of steps is bounded.
//
// All state lies in map memory, where the verifier does not follow values. So every way through one
// step looks the same to it, and it checks each step once.
namespace bpf {
namespace {

using probe::Expr;

constexpr int kMaxPathSteps = 64;          // Names and mount points.
constexpr int kMaxMountsTried = 64;        // For a dentry, among those of its filesystem.
constexpr int kPathEnd = kStringRoom - 2;  // Where the NUL goes. A longer string counts as cut.

/// The words at the start of the scratch memory. The text follows them.
enum PathWord : std::uint8_t {
  kDentry,
  kMount,  // A struct mount.
  kRootDentry,
  kRootMount,
  kStart,     // Of the text so far.
  kNamesEnd,  // Where that was before the first name.
  kParent,
  kSequence,
  kLength,
  kNumber,
  kPathWords,
};

static_assert(8 * kPathWords + kPathEnd + NAME_MAX + 1 <= Memory::kScratchSize);

class PathWriter {
 public:
  PathWriter(Frame& frame, Kernel& kernel)
      : frame_(frame),
        kernel_(kernel),
        words_(
            frame,
            [this](const Expr& leaf, Label /*fault*/) {
              frame_.load(r0, at(static_cast<PathWord>(leaf.number)));
            },
            Words::Space::only_kernel) {}

  void write(Words& site, const probe::Output& output, Label fault);

 private:
  [[nodiscard]] Address at(PathWord word) const { return frame_.scratch() + 8 * std::size_t{word}; }
  [[nodiscard]] static Expr kept(PathWord word) { return probe::leaf(Expr::Kind::argument, word); }
  [[nodiscard]] Expr field(Expr pointer, const char* type, const char* name) {
    return plus(std::move(pointer), kernel_.offset_of(type, name));
  }
  [[nodiscard]] Expr read(Expr pointer, const char* type, const char* name, unsigned size = 8) {
    return probe::load(field(std::move(pointer), type, name), size);
  }
  [[nodiscard]] Expr of_dentry(const char* name, unsigned size = 8) {
    return read(kept(kDentry), "dentry", name, size);
  }
  [[nodiscard]] Expr mount_root() {
    return read(field(kept(kMount), "mount", "mnt"), "vfsmount", "mnt_root");
  }
  [[nodiscard]] Expr mount_of(Expr vfsmount) {
    return plus(std::move(vfsmount), -std::uint64_t{kernel_.offset_of("mount", "mnt")});
  }

  // What cannot be read in these cuts the path.
  void keep(PathWord word, const Expr& value);
  void jump_if(const Expr& left, If condition, PathWord right, Label to);

  template <typename Step>
  void repeat(int times, const Step& step);
  void point_before(Operand length, Label full);
  void prepend(std::string_view text, Label full);
  void prepend_name();
  void prepend_inode();
  void step_up();

  void find_root();
  void mark_deleted();
  void climb_filesystem();
  void find_mount();
  void climb_mounts();
  void name_unmounted(Label other);

  Frame& frame_;
  Kernel& kernel_;
  Words words_;
  Label whole_ = frame_.label();
  Label cut_ = frame_.label();
  Label done_ = frame_.label();
};

void PathWriter::keep(PathWord word, const Expr& value) {
  words_.evaluate(value, cut_);
  frame_.store(at(word), r0);
}

void PathWriter::jump_if(const Expr& left, If condition, PathWord right, Label to) {
  words_.evaluate(left, cut_);
  frame_.load(r1, at(right));
  frame_.jump_if(r0, condition, r1, to);
}

/// `step` gets the label at which the next one starts. If none jumps elsewhere, the path is cut.
template <typename Step>
void PathWriter::repeat(int times, const Step& step) {
  const Frame::Temporary left(frame_);
  const Label next = frame_.label();
  frame_.move(r0, times);
  frame_.store(left, r0);
  frame_.place(next);
  frame_.load(r0, left);
  frame_.jump_if(r0, If::equal, 0, cut_);
  frame_.compute(Op::sub, r0, 1);
  frame_.store(left, r0);
  step(next);
  frame_.jump(next);
}

/// Leaves in r0 where `length` more bytes would start, and points r1 there. Room stays for the
/// mark.
void PathWriter::point_before(Operand length, Label full) {
  frame_.load(r0, at(kStart));
  frame_.compute(Op::sub, r0, length);
  frame_.jump_if(r0, If::above, kPathEnd, full);
  if (full.index == cut_.index) frame_.jump_if(r0, If::below, std::ssize(schema::kCutPath), full);
  frame_.point(r1, at(kPathWords));
  frame_.compute(Op::add, r1, r0);
}

void PathWriter::prepend(std::string_view text, Label full) {
  point_before(std::ssize(text), full);
  frame_.store(at(kStart), r0);
  for (std::size_t index = 0; index < text.size(); ++index)
    frame_.store(Address{r1} + index, text[index], 1);
}

/// Keeps the parent that the dentry had under that name.
void PathWriter::prepend_name() {
  const Expr name = field(kept(kDentry), "dentry", "d_name");
  keep(kSequence, of_dentry("d_seq", 4));
  frame_.jump_if(r0, If::any_bits, 1, cut_);  // It is being renamed.
  keep(kParent, of_dentry("d_parent"));
  keep(kLength, read(name, "qstr", "len", 4));
  words_.evaluate(read(name, "qstr", "name"), cut_);
  frame_.move(r3, r0);
  frame_.load(r2, at(kLength));
  frame_.jump_if(r2, If::equal, 0, cut_);
  frame_.jump_if(r2, If::above, NAME_MAX, cut_);
  point_before(r2, cut_);
  frame_.store(at(kNumber), r0);
  words_.read_bytes();
  frame_.jump_if(r0, If::not_equal, 0, cut_);
  jump_if(of_dentry("d_seq", 4), If::not_equal, kSequence, cut_);
  keep(kStart, kept(kNumber));
}

void PathWriter::step_up() {
  prepend_name();
  prepend("/", cut_);
  keep(kDentry, kept(kParent));
}

/// "[1234]"
void PathWriter::prepend_inode() {
  constexpr int kMostDigits = 20;
  const Label last = frame_.label();
  keep(kNumber, read(of_dentry("d_inode"), "inode", "i_ino"));
  prepend("]", cut_);
  repeat(kMostDigits, [&](Label /*next*/) {
    prepend("0", cut_);
    frame_.load(r2, at(kNumber));
    frame_.move(r3, r2);
    frame_.compute(Op::mod, r2, 10);
    frame_.compute(Op::add, r2, '0');
    frame_.store({r1}, r2, 1);
    frame_.compute(Op::div, r3, 10);
    frame_.store(at(kNumber), r3);
    frame_.jump_if(r3, If::equal, 0, last);
  });
  frame_.place(last);
  prepend("[", cut_);
}

/// A task that exits has no root, and then the walk ends at that of the mounts.
void PathWriter::find_root() {
  const Label none = frame_.label();
  const Expr root =
      field(read(probe::leaf(Expr::Kind::task), "task_struct", "fs"), "fs_struct", "root");
  frame_.store(at(kRootDentry), 0);
  words_.evaluate(mount_of(read(root, "path", "mnt")), none);
  frame_.store(at(kRootMount), r0);
  words_.evaluate(read(root, "path", "dentry"), none);
  frame_.store(at(kRootDentry), r0);
  frame_.place(none);
}

/// A dentry that is still being looked up is in no hash chain either, but has no inode.
void PathWriter::mark_deleted() {
  const Label exists = frame_.label();
  words_.evaluate(read(field(kept(kDentry), "dentry", "d_hash"), "hlist_bl_node", "pprev"), cut_);
  frame_.jump_if(r0, If::not_equal, 0, exists);
  words_.evaluate(of_dentry("d_inode"), cut_);
  frame_.jump_if(r0, If::equal, 0, exists);
  prepend(" (deleted)", cut_);
  keep(kNamesEnd, kept(kStart));
  frame_.place(exists);
}

/// For a dentry that is its own parent. Pipes, sockets and their like get the names that /proc has.
void PathWriter::name_unmounted(Label other) {
  const Label is_socket = frame_.label();
  const Label is_anonymous = frame_.label();
  const Label is_nameless = frame_.label();
  const Label is_pipe = frame_.label();
  words_.evaluate(read(of_dentry("d_sb"), "super_block", "s_magic"), cut_);
  frame_.jump_if(r0, If::equal, PIPEFS_MAGIC, is_pipe);
  frame_.jump_if(r0, If::equal, SOCKFS_MAGIC, is_socket);
  frame_.jump_if(r0, If::equal, ANON_INODE_FS_MAGIC, is_anonymous);
  // The root of a filesystem is called "/". A memfd has a name, and lies in no folder.
  words_.evaluate(probe::load(read(field(kept(kDentry), "dentry", "d_name"), "qstr", "name"), 1),
                  cut_);
  frame_.jump_if(r0, If::equal, '/', is_nameless);
  step_up();
  frame_.jump(cut_);
  for (const auto& [label, kind] : {std::pair(is_pipe, "pipe:"), std::pair(is_socket, "socket:")}) {
    frame_.place(label);
    prepend_inode();
    prepend(kind, cut_);
    frame_.jump(done_);
  }
  frame_.place(is_anonymous);
  prepend_name();
  prepend("anon_inode:", cut_);
  frame_.jump(done_);
  frame_.place(is_nameless);
  frame_.jump(other);
}

/// Goes on when the dentry is the root of its filesystem.
void PathWriter::climb_filesystem() {
  const Label is_at_top = frame_.label();
  repeat(kMaxPathSteps, [&](Label /*next*/) {
    jump_if(kept(kDentry), If::equal, kRootDentry, whole_);
    jump_if(of_dentry("d_parent"), If::equal, kDentry, is_at_top);
    step_up();
  });
  frame_.place(is_at_top);
}

/// A mount of that root in the running task's namespace. A superblock's mounts are a list_head, and
/// since Linux 6.18 a plain chain.
void PathWriter::find_mount() {
  const Label found = frame_.label();
  const bool has_list = kernel_.has_member("mount", "mnt_instance");
  const auto entry_of = [&](Expr link) {
    return has_list
               ? plus(std::move(link), -std::uint64_t{kernel_.offset_of("mount", "mnt_instance")})
               : link;
  };
  const Expr namespaces = read(probe::leaf(Expr::Kind::task), "task_struct", "nsproxy");
  keep(kNumber, read(namespaces, "nsproxy", "mnt_ns"));
  keep(kMount, entry_of(read(of_dentry("d_sb"), "super_block", "s_mounts")));
  repeat(kMaxMountsTried, [&](Label /*next*/) {
    const Label is_another = frame_.label();
    jump_if(mount_root(), If::not_equal, kDentry, is_another);
    jump_if(read(kept(kMount), "mount", "mnt_ns"), If::equal, kNumber, found);
    frame_.place(is_another);
    keep(kMount,
         entry_of(read(kept(kMount), "mount", has_list ? "mnt_instance" : "mnt_next_for_sb")));
  });
  frame_.place(found);
}

void PathWriter::climb_mounts() {
  const Label is_topmost = frame_.label();
  repeat(kMaxPathSteps, [&](Label next) {
    const Label is_below_root = frame_.label();
    const Label is_within = frame_.label();
    jump_if(kept(kDentry), If::not_equal, kRootDentry, is_below_root);
    jump_if(kept(kMount), If::equal, kRootMount, whole_);
    frame_.place(is_below_root);
    jump_if(mount_root(), If::not_equal, kDentry, is_within);
    keep(kParent, read(kept(kMount), "mount", "mnt_parent"));
    jump_if(kept(kParent), If::equal, kMount, is_topmost);
    keep(kDentry, read(kept(kMount), "mount", "mnt_mountpoint"));
    // The mount may have been moved between the two reads.
    jump_if(read(kept(kMount), "mount", "mnt_parent"), If::not_equal, kParent, cut_);
    keep(kMount, kept(kParent));
    frame_.jump(next);
    frame_.place(is_within);
    jump_if(of_dentry("d_parent"), If::equal, kDentry, cut_);
    step_up();
  });
  // One that was detached, or is the kernel's own, has NULL or an error for its namespace.
  frame_.place(is_topmost);
  words_.evaluate(read(kept(kMount), "mount", "mnt_ns"), cut_);
  frame_.compute(Op::sub, r0, 1);
  frame_.jump_if(r0, If::at_least, static_cast<std::int64_t>(schema::kFirstErrorPointer) - 1, cut_);
  frame_.jump(whole_);
}

void PathWriter::write(Words& site, const probe::Output& output, Label fault) {
  using probe::Shape;
  const Label has_parent = frame_.label();
  const Label walk = frame_.label();
  frame_.store(at(kPathWords) + kPathEnd, 0, 1);
  frame_.store(at(kStart), kPathEnd);
  frame_.store(at(kNamesEnd), kPathEnd);
  if (output.operands.size() > Shape::kPointerOperand) {
    const Label is_set = frame_.label();
    site.evaluate(output.operands[Shape::kPointerOperand], fault);
    frame_.jump_if(r0, If::not_equal, 0, is_set);
    prepend("NULL", fault);
    frame_.jump(done_);
    frame_.place(is_set);
  }
  const Expr& vfsmount = output.operands[Shape::kMountOperand];
  site.evaluate(mount_of(vfsmount), fault);
  frame_.store(at(kMount), r0);
  site.evaluate(output.source, fault);
  frame_.store(at(kDentry), r0);
  words_.evaluate(of_dentry("d_parent"), fault);
  frame_.load(r1, at(kDentry));
  frame_.jump_if(r0, If::not_equal, r1, has_parent);
  name_unmounted(walk);
  frame_.place(has_parent);
  mark_deleted();

  frame_.place(walk);
  find_root();
  if (vfsmount.is_constant()) {
    climb_filesystem();
    find_mount();
  }
  climb_mounts();

  frame_.place(whole_);
  frame_.load(r0, at(kStart));
  frame_.load(r1, at(kNamesEnd));
  frame_.jump_if(r0, If::not_equal, r1, done_);
  prepend("/", fault);
  frame_.jump(done_);
  frame_.place(cut_);
  prepend(schema::kCutPath, fault);
  frame_.set_flag(Header::kHasCutText);
  frame_.place(done_);
  point_before(0, fault);
  frame_.move(r0, r1);
}

}  // namespace

void spell_path(Frame& frame, Words& words, Kernel& kernel, const probe::Output& output,
                Label fault) {
  PathWriter(frame, kernel).write(words, output, fault);
}

}  // namespace bpf
