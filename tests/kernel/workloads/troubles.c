// Causes one kind of trouble, in a chosen amount.
//
//   troubles sleep COUNT    sleeps COUNT times for 50 ms
//   troubles leak COUNT     makes COUNT System V message queues, which outlive it
//   troubles contend COUNT  COUNT times, makes a thread wait for the lock of a file's position
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <unistd.h>

enum { kLongWrite = 32 << 20 };

static int file;

// The position is locked throughout a write.
static void* write_at_length(void* zeros) {
  if (write(file, zeros, kLongWrite) != kLongWrite) err(1, "write");
  return NULL;
}

static void contend(void) {
  void* zeros = mmap(NULL, kLongWrite, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  file = open("contended", O_CREAT | O_TRUNC | O_RDWR, 0600);
  pthread_t writer;
  pthread_create(&writer, NULL, write_at_length, zeros);
  char byte;
  while (pread(file, &byte, 1, 0) == 0) usleep(100);
  lseek(file, 0, SEEK_CUR);
  pthread_join(writer, NULL);
  close(file);
}

int main(int argc, char** argv) {
  if (argc != 3) errx(2, "usage: troubles sleep|leak|contend COUNT");
  for (long count = atol(argv[2]); count > 0; --count) {
    if (strcmp(argv[1], "sleep") == 0) usleep(50000);
    if (strcmp(argv[1], "leak") == 0 && msgget(IPC_PRIVATE, 0600) < 0) err(1, "msgget");
    if (strcmp(argv[1], "contend") == 0) contend();
  }
  return 0;
}
