/* Build with: -fopenmp */
#include <stdio.h>

static int fibonacci(int n)
{
    if (n < 2)
        return n;
    int first = 0;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
    const int second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

int main(void)
{
    int sum = 0, threads = 0, tenth = 0;
#pragma omp parallel
    {
#pragma omp for reduction(+ : sum) schedule(dynamic, 4)
        for (int i = 0; i < 100; i++)
            sum += i;
#pragma omp critical
        threads++;
#pragma omp single
        tenth = fibonacci(10);
    }
    printf("%d %d %d\n", sum, threads, tenth);
    return 0;
}
