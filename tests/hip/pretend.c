/* Named in LD_PRELOAD, this makes AMD's kernel driver seem present. Named in LD_AUDIT, it makes the
 * system's loader find no ROCm runtime, wherever one is. */
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

__attribute__((visibility("default"))) int access(const char* name, int type) {
  return strcmp(name, "/dev/kfd") == 0 ? 0 : faccessat(AT_FDCWD, name, type, 0);
}

__attribute__((visibility("default"))) unsigned la_version(unsigned version) { return version; }

__attribute__((visibility("default"))) const char* la_objsearch(const char* name, uintptr_t* cookie,
                                                                unsigned flags) {
  (void)cookie;
  (void)flags;
  return strstr(name, "/libamdhip64") != NULL ? NULL : name;
}
