#include <jostle.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
static volatile int m[3], r[16];
static void *t0_0(void *p)
{
    m[0] = 1;
    r[0] = m[1];
    return p;
}
static void *t0_1(void *p)
{
    m[1] = 1;
    r[1] = m[0];
    return p;
}
static void *t1_0(void *p)
{
    m[0] = 1;
    __builtin_ia32_mfence();
    r[0] = m[1];
    return p;
}
static void *t1_1(void *p)
{
    m[1] = 1;
    r[1] = m[0];
    return p;
}
static void *t2_0(void *p)
{
    m[0] = 1;
    __builtin_ia32_mfence();
    r[0] = m[1];
    return p;
}
static void *t2_1(void *p)
{
    m[1] = 1;
    __builtin_ia32_mfence();
    r[1] = m[0];
    return p;
}
static void *t3_0(void *p)
{
    r[0] = __atomic_exchange_n(m + 0, 1, 5);
    r[1] = m[1];
    return p;
}
static void *t3_1(void *p)
{
    r[2] = __atomic_exchange_n(m + 1, 1, 5);
    r[3] = m[0];
    return p;
}
static void *t4_0(void *p)
{
    m[0] = 1;
    r[0] = m[0];
    r[1] = m[1];
    return p;
}
static void *t4_1(void *p)
{
    m[1] = 1;
    r[2] = m[1];
    r[3] = m[0];
    return p;
}
static void *t5_0(void *p)
{
    m[0] = 1;
    m[1] = 1;
    return p;
}
static void *t5_1(void *p)
{
    r[0] = m[1];
    r[1] = m[0];
    return p;
}
static void *t6_0(void *p)
{
    r[0] = m[0];
    m[1] = 1;
    return p;
}
static void *t6_1(void *p)
{
    r[1] = m[1];
    m[0] = 1;
    return p;
}
static void *t7_0(void *p)
{
    m[0] = 1;
    m[1] = 1;
    return p;
}
static void *t7_1(void *p)
{
    m[1] = 2;
    r[0] = m[0];
    return p;
}
static void *t8_0(void *p)
{
    m[0] = 2;
    m[1] = 1;
    return p;
}
static void *t8_1(void *p)
{
    r[0] = m[1];
    m[0] = 1;
    return p;
}
static void *t9_0(void *p)
{
    m[0] = 1;
    m[1] = 2;
    return p;
}
static void *t9_1(void *p)
{
    m[1] = 1;
    m[0] = 2;
    return p;
}
static void *t10_0(void *p)
{
    m[0] = 1;
    r[0] = m[0];
    r[1] = m[1];
    return p;
}
static void *t10_1(void *p)
{
    m[1] = 2;
    m[0] = 2;
    return p;
}
static void *t11_0(void *p)
{
    m[0] = 1;
    return p;
}
static void *t11_1(void *p)
{
    r[0] = m[0];
    m[1] = 1;
    return p;
}
static void *t11_2(void *p)
{
    r[1] = m[1];
    r[2] = m[0];
    return p;
}
static void *t12_0(void *p)
{
    m[0] = 1;
    return p;
}
static void *t12_1(void *p)
{
    r[0] = m[0];
    r[1] = m[1];
    return p;
}
static void *t12_2(void *p)
{
    m[1] = 1;
    r[2] = m[0];
    return p;
}
static void *t13_0(void *p)
{
    m[0] = 1;
    r[0] = m[0];
    r[1] = m[1];
    return p;
}
static void *t13_1(void *p)
{
    m[1] = 1;
    return p;
}
static void *t13_2(void *p)
{
    r[2] = m[1];
    r[3] = m[0];
    return p;
}
static void *t14_0(void *p)
{
    m[0] = 1;
    r[0] = m[1];
    return p;
}
static void *t14_1(void *p)
{
    m[1] = 1;
    r[1] = m[2];
    return p;
}
static void *t14_2(void *p)
{
    m[2] = 1;
    r[2] = m[0];
    return p;
}
static void *t15_0(void *p)
{
    m[0] = 1;
    return p;
}
static void *t15_1(void *p)
{
    m[1] = 1;
    return p;
}
static void *t15_2(void *p)
{
    r[0] = m[0];
    r[1] = m[1];
    return p;
}
static void *t15_3(void *p)
{
    r[2] = m[1];
    r[3] = m[0];
    return p;
}
static const struct {
    int slots;
    void *(*threads[5])(void *);
} all[] = {
    {2,
     {
         t0_0,
         t0_1,
     }},
    {2,
     {
         t1_0,
         t1_1,
     }},
    {2,
     {
         t2_0,
         t2_1,
     }},
    {4,
     {
         t3_0,
         t3_1,
     }},
    {4,
     {
         t4_0,
         t4_1,
     }},
    {2,
     {
         t5_0,
         t5_1,
     }},
    {2,
     {
         t6_0,
         t6_1,
     }},
    {1,
     {
         t7_0,
         t7_1,
     }},
    {1,
     {
         t8_0,
         t8_1,
     }},
    {0,
     {
         t9_0,
         t9_1,
     }},
    {2,
     {
         t10_0,
         t10_1,
     }},
    {3,
     {
         t11_0,
         t11_1,
         t11_2,
     }},
    {3,
     {
         t12_0,
         t12_1,
         t12_2,
     }},
    {4,
     {
         t13_0,
         t13_1,
         t13_2,
     }},
    {3,
     {
         t14_0,
         t14_1,
         t14_2,
     }},
    {4,
     {
         t15_0,
         t15_1,
         t15_2,
         t15_3,
     }},
};
int main(int argc, char **argv)
{
    int n = atoi(argv[1]), slots = all[n].slots, count = 0, found = 0;
    pthread_t t[4];
    char o[20] = "";
    for (; all[n].threads[count]; count++)
        pthread_create(t + count, 0, all[n].threads[count], 0);
    while (count--)
        pthread_join(t[count], 0);
    for (int i = 0; i < slots + 3; i++)
        o[i] = '0' + (i < slots ? r[i] : m[i - slots]);
    for (char *a; (a = strsep(argv + 2, ","));) {
        found |= !strcmp(a, o);
        if (argc > 3)
            JOSTLE_MUST_REACH(a, !strcmp(a, o));
    }
    if (!found)
        abort();
}
