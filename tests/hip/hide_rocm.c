/* Named in LD_AUDIT, this makes the system's loader find no ROCm runtime, wherever one is. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

__attribute__((visibility("default"))) unsigned la_version(unsigned version) { return version; }

__attribute__((visibility("default"))) const char* la_objsearch(const char* name, uintptr_t* cookie,
                                                                unsigned flags) {
  (void)cookie;
  (void)flags;
  return strstr(name, "/libamdhip64") != NULL ? NULL : name;
}
