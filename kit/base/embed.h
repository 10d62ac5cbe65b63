/* Puts a file of the source tree in the program as a string. Make must be told of the file. */
#ifndef JOSTLE_EMBED_H
#define JOSTLE_EMBED_H

#define EMBED(name, path)     \
    extern const char name[]; \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

#endif
