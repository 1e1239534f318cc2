/* RADV binds sparse memory on a thread of its own, which then signals the fence. Mesa's shim lacks
 * that call, and ends every wait at once, so the fence would be destroyed under the thread. These
 * take the place of libdrm's functions, for a program that waits for one fence at a time. */
#include <semaphore.h>
#include <stdint.h>
#include <time.h>

static sem_t signals;

__attribute__((constructor)) static void start(void) { sem_init(&signals, 0, 0); }

int drmSyncobjSignal(int file, const uint32_t* handles, uint32_t count) {
  return sem_post(&signals);
}

/* What only the card would signal never comes, so this gives up after a second. */
int drmSyncobjWait(int file, uint32_t* handles, unsigned count, int64_t timeout, unsigned flags,
                   uint32_t* first) {
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec += 1;
  if (timeout != 0) sem_timedwait(&signals, &end);
  return 0;
}
