/* Build with: -s */
/* Has a system call in code with neither a symbol nor an unwind table. */
long bare_getpid(void);
__asm__(".text; .p2align 4; int3; bare_getpid: mov $39, %eax; syscall; ret");

int main(void)
{
    return bare_getpid() < 0;
}
