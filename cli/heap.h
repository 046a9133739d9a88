#pragma once

namespace cli {

/// For commands that fill tens of megabytes and end: page faults on the heap would take a fifth of
/// their time. Only what is used becomes resident.
void use_huge_pages();

}  // namespace cli
