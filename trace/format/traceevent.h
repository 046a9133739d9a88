#pragma once

// Older releases of libtraceevent do not declare their functions for C++.
extern "C" {
#include <event-parse.h>
}
