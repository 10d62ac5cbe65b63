/* Loads the library that it is given, allocates, unloads it, and allocates again. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    void *volatile before = calloc(1, 8);
    const int failed = !library || dlclose(library) != 0;
    void *volatile after = calloc(1, 8);
    free(before);
    free(after);
    return failed;
}
