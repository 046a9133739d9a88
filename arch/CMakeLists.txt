pkg_check_modules(capstone REQUIRED capstone)

add_folder_library(arch
  SOURCES
    architecture.cpp
    arm64/architecture.cpp
    arm64/instruction_set.cpp
    arm64/operations.cpp
    callers.cpp
    conditions.cpp
    disassembler.cpp
    instructions.cpp
    listing.cpp
    operations.cpp
    prologue.cpp
    prologue_state.cpp
    x86_64/architecture.cpp
    x86_64/instruction_set.cpp
    x86_64/operations.cpp
  USES elf)
target_include_directories(arch SYSTEM PRIVATE ${capstone_INCLUDE_DIRS})
set_target_properties(arch PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
optimize_lightly(arch)
