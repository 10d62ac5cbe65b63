#include "fiber.h"

#include "../../common/system.h"

#include <sanitizer/common_interface_defs.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Null unless the program is built with ASan, which must be told when the stack changes. */
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

enum { GUARD_SIZE = 4096, STACK_SIZE = 256 * 1024 };

enum fiber_state { FIBER_SUSPENDED, FIBER_RUNNING, FIBER_FINISHED };

struct fiber {
    ucontext_t context;
    ucontext_t resumer;
    char *mapping;
    const void *resumer_stack;
    size_t resumer_stack_size;
    enum fiber_state state;
    void *(*body)(void *);
    void *owner;
    struct fiber_result message; /* crosses each switch, in either direction */
};

const struct fiber_error fiber_error_finished = {"the fiber has finished"};
const struct fiber_error fiber_error_running = {"the fiber is already running"};
const struct fiber_error fiber_error_no_fiber = {"no fiber is running"};

static _Thread_local struct fiber *current;
static _Thread_local jmp_buf *handler; /* the innermost fiber_protect on the running stack */
static _Thread_local const struct fiber_error *thrown;

static void before_switch(void **token, const void *stack, size_t size)
{
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(token, stack, size);
}

static void after_switch(void *token, const void **previous_stack, size_t *previous_size)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(token, previous_stack, previous_size);
}

static void swap(ucontext_t *from, const ucontext_t *to)
{
#ifdef __SANITIZE_ADDRESS__
    /* ASan's own swapcontext prints a warning and forgets what it knew of the stack. */
    volatile bool resumed = false;
    getcontext(from);
    if (!resumed) {
        resumed = true;
        setcontext(to);
    }
#else
    swapcontext(from, to);
#endif
}

static void *receive(const struct fiber *fiber)
{
    if (fiber->message.error)
        fiber_throw(fiber->message.error);
    return fiber->message.value;
}

static void run_body(void *argument)
{
    struct fiber *fiber = argument;
    fiber->message.value = fiber->body(receive(fiber));
}

static void enter_fiber(void)
{
    struct fiber *fiber = current;
    after_switch(NULL, &fiber->resumer_stack, &fiber->resumer_stack_size);
    handler = NULL;
    fiber->message.error = fiber_protect(run_body, fiber);
    if (fiber->message.error)
        fiber->message.value = NULL;
    fiber->state = FIBER_FINISHED;
    before_switch(NULL, fiber->resumer_stack, fiber->resumer_stack_size);
    setcontext(&fiber->resumer);
}

static void prepare_context(ucontext_t *context, char *stack)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(context, enter_fiber, 0);
}

struct fiber *fiber_create(void *(*body)(void *), void *owner)
{
    struct fiber *fiber = allocate(1, sizeof *fiber);
    fiber->body = body;
    fiber->owner = owner;
    fiber->mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (fiber->mapping == MAP_FAILED || mprotect(fiber->mapping, GUARD_SIZE, PROT_NONE) != 0)
        die("cannot map a fiber's stack");
    prepare_context(&fiber->context, fiber->mapping + GUARD_SIZE);
    return fiber;
}

void fiber_destroy(struct fiber *fiber)
{
    munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
    free(fiber);
}

static struct fiber_result switch_to(struct fiber *fiber, struct fiber_result message)
{
    if (fiber->state == FIBER_FINISHED)
        return (struct fiber_result){.error = &fiber_error_finished};
    if (fiber->state == FIBER_RUNNING)
        return (struct fiber_result){.error = &fiber_error_running};

    struct fiber *const resumer = current;
    jmp_buf *const resumer_handler = handler;
    void *token = NULL;
    fiber->message = message;
    fiber->state = FIBER_RUNNING;
    current = fiber;
    before_switch(&token, fiber->mapping + GUARD_SIZE, STACK_SIZE);
    swap(&fiber->resumer, &fiber->context);
    after_switch(token, NULL, NULL);
    current = resumer;
    handler = resumer_handler;
    return fiber->message;
}

struct fiber_result fiber_resume(struct fiber *fiber, void *value)
{
    return switch_to(fiber, (struct fiber_result){.value = value});
}

struct fiber_result fiber_raise(struct fiber *fiber, const struct fiber_error *error)
{
    return switch_to(fiber, (struct fiber_result){.error = error});
}

void *fiber_yield(void *value)
{
    struct fiber *const fiber = current;
    if (!fiber)
        fiber_throw(&fiber_error_no_fiber);

    jmp_buf *const own_handler = handler;
    void *token = NULL;
    fiber->message = (struct fiber_result){.value = value};
    fiber->state = FIBER_SUSPENDED;
    before_switch(&token, fiber->resumer_stack, fiber->resumer_stack_size);
    swap(&fiber->context, &fiber->resumer);
    after_switch(token, &fiber->resumer_stack, &fiber->resumer_stack_size);
    handler = own_handler;
    return receive(fiber);
}

struct fiber *fiber_current(void)
{
    return current;
}

void *fiber_owner(const struct fiber *fiber)
{
    return fiber->owner;
}

bool fiber_finished(const struct fiber *fiber)
{
    return fiber->state == FIBER_FINISHED;
}

void fiber_throw(const struct fiber_error *error)
{
    if (!handler) {
        fprintf(stderr, "uncaught error: %s\n", error->message);
        abort();
    }
    thrown = error;
    longjmp(*handler, 1);
}

const struct fiber_error *fiber_protect(void (*body)(void *), void *argument)
{
    jmp_buf *const outer = handler;
    jmp_buf here;
    if (setjmp(here) != 0) {
        handler = outer;
        return thrown;
    }
    handler = &here;
    body(argument);
    handler = outer;
    return NULL;
}

void fiber_ensure(void (*body)(void *), void (*clean_up)(void *), void *argument)
{
    const struct fiber_error *error = fiber_protect(body, argument);
    clean_up(argument);
    if (error)
        fiber_throw(error);
}
