/* An adapter answers for the code that its own runtime generates, and for no other. */
#include "languages.h"
#include "system/verdicts/verdicts.h"

#define THREADS(what) "--runs", "3", "--", "/usr/bin/python3", "threads.py", what

Test(generated, a_library_that_makes_code_is_not_covered_by_the_adapter)
{
    write_text("threads.py",
               "import ctypes, sys, threading\n"
               "libc = ctypes.CDLL(None)\n"
               "libc.mmap.restype = ctypes.c_void_p\n"
               "page = libc.mmap(None, 4096, 7, 0x22, -1, 0)  # private, and executable\n"
               "ctypes.memmove(page, b'\\xff\\x07\\xc3', 3)  # incl (%rdi); ret\n"
               "kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p)\n"
               "add = kind(page if sys.argv[1] == 'code' else lambda _: None)\n"
               "count = ctypes.byref(ctypes.c_int())\n"
               "threads = [threading.Thread(target=add, args=[count]) for _ in range(2)]\n"
               "for thread in threads: thread.start()\n"
               "for thread in threads: thread.join()\n");
    require_doubt(SEARCH(THREADS("code")), "generated code");
    assert_passes(THREADS("callback"));
}
