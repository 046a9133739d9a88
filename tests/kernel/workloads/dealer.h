#pragma once

enum suit { kClubs = -2, kHearts, kSpades = 7 };

// What dealer reads from its file. It points `name` at `text` and `next` at the card itself, unless
// they are 0.
struct card {
  long index;
  long big;
  unsigned long wide;
  const void* error;
  int small;
  enum suit suit;
  short list[3];  // NOLINT(*-c-arrays)
  unsigned char byte;
  char tag[8];    // NOLINT(*-c-arrays)
  char text[24];  // NOLINT(*-c-arrays)
  const char* name;
  struct card* next;
};
