// Calls play() with each card of a file.
//
//   dealer FILE
#include "dealer.h"

#include <err.h>
#include <stdio.h>

static volatile long sink;

__attribute__((noinline, weak)) void play(struct card* card) {
  sink = card->index;
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) errx(2, "no file");
  struct card card;
  while (fread(&card, sizeof card, 1, file) == 1) {
    if (card.name != NULL) card.name = card.text;
    if (card.next != NULL) card.next = &card;
    play(&card);
  }
  return fclose(file);
}
