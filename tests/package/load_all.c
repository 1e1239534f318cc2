/* Loads each library in turn, and prints the names of those that define `own`. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** names) {
  for (int i = 1; i < count; ++i) {
    void* library = dlopen(names[i], RTLD_NOW);
    if (library == NULL) return puts(dlerror()), 1;
    if (dlsym(library, "own") != NULL) puts(names[i]);
  }
  return 0;
}
