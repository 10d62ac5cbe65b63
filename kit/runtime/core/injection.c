#include "injection.h"

#include "begin.h"
#include "choice.h"
#include "clock.h"
#include "runtime/arch/cpu.h"
#include "runtime/base/text.h"
#include "runtime/modules/exports.h"

extern const struct jostle_injector *const __start_jostle_injectors[];
extern const struct jostle_injector *const __stop_jostle_injectors[];

static struct {
    unsigned wanted;
    unsigned wanted_if_on;
    size_t on;
    size_t count;
    struct active_injector *starting;
    struct active_injector all[2 * MAX_INJECTORS];
} injectors;

THREAD_STATE(struct offer, offer_of);

static long shared_call = JOSTLE_NO_CALL;

void jostle_share_call(long number)
{
    shared_call = number;
}

bool injection_shares(long number)
{
    return number == shared_call;
}

const struct offer *injection_current(const struct thread *self)
{
    return offer_of(self);
}

/* For the command, which loads the library to list the injectors and check their options. */
EXPORTED const struct jostle_injector *jostle_built_in_injector(size_t index);
const struct jostle_injector *jostle_built_in_injector(size_t index)
{
    const size_t count =
        ((uintptr_t)__stop_jostle_injectors - (uintptr_t)__start_jostle_injectors) / sizeof(void *);
    return index < count ? __start_jostle_injectors[index] : NULL;
}

static const struct jostle_injector *find_injector(const struct injector_setting *setting)
{
    const struct jostle_injector *injector = NULL;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        const ElfW(Sym) *symbol = setting->plugin[0] && strcmp(map->l_name, setting->plugin) == 0
                                      ? exports_find_in(map, "jostle_plugin")
                                      : NULL;
        if (symbol)
            return *(const struct jostle_injector *const *)(map->l_addr + symbol->st_value);
    }
    for (size_t i = 0; (injector = jostle_built_in_injector(i)); i++)
        if (strcmp(injector->name, setting->name) == 0)
            return injector;
    run_abandon("the injector '%s' is not loaded in the target", setting->name);
}

const struct active_injector *injection_find(const struct jostle_injector *injector)
{
    for (size_t i = 0; i < injectors.count; i++)
        if (injectors.all[i].injector == injector)
            return &injectors.all[i];
    return NULL;
}

const struct active_injector *injection_starting(void)
{
    return injectors.starting;
}

void jostle_subscribe(unsigned events)
{
    if (!injectors.starting)
        run_abandon("an injector subscribed to events outside its start function");
    injectors.starting->events |= events;
    injectors.wanted |= events;
}

void injection_start(void)
{
    for (uint32_t i = 0; i < shared->settings.injector_count && i < MAX_INJECTORS; i++) {
        const struct injector_setting *setting = &shared->settings.injectors[i];
        const struct jostle_injector *injector = find_injector(setting);
        injectors.all[injectors.count] =
            (struct active_injector){injector, setting, injector->events, i};
        injectors.starting = &injectors.all[injectors.count++];
        injectors.wanted |= injector->events;
        const char *problem = injector->start ? injector->start() : NULL;
        if (problem)
            run_abandon("the injector '%s' cannot start: %s", injector->name, problem);
    }
    injectors.starting = NULL;
    injectors.on = injectors.count;
    const struct jostle_injector *injector = NULL;
    for (uint32_t i = 0; i < MAX_INJECTORS && (injector = jostle_built_in_injector(i)); i++) {
        if (!injection_find(injector) && injector->tier != JOSTLE_BY_DEFAULT) {
            injectors.all[injectors.count++] =
                (struct active_injector){injector, NULL, injector->events, i};
            injectors.wanted_if_on |= injector->events;
        }
    }
}

bool injection_names_signal(int signal)
{
    for (size_t i = 0; i < injectors.on; i++) {
        const struct jostle_option *options = injectors.all[i].injector->options;
        for (size_t k = 0; options && k < MAX_INJECTOR_OPTIONS && options[k].name; k++)
            if (options[k].type == JOSTLE_SIGNAL &&
                injectors.all[i].setting->numbers[k] == (uint64_t)signal)
                return true;
    }
    return false;
}

static bool is_counting_chances(void)
{
    /* The count only gives advice, so it must not slow the whole of a long run. */
    enum { COUNTED_STEPS = 20000 };
    return shared->plan.counts_chances && run_has_begun() && shared->totals.steps < COUNTED_STEPS;
}

bool injection_wants(enum jostle_event_kind kind)
{
    return (injectors.wanted & kind) || ((injectors.wanted_if_on & kind) && is_counting_chances());
}

void injection_offer(struct thread *self, struct jostle_event *event, const struct step *step,
                     bool from_libc)
{
    event->operation = operation_name(step->operation);
    const size_t count = is_counting_chances() ? injectors.count : injectors.on;
    for (size_t i = 0; i < count; i++) {
        const struct active_injector *active = &injectors.all[i];
        if (!(active->events & event->kind) ||
            (!active->setting && (shared->totals.could_fire >> active->index & 1)))
            continue;
        /* Set for each, as the one before may have run the target's code. */
        *offer_of(self) =
            (struct offer){step->site, step->operation, (uint16_t)event->kind, from_libc};
        const bool was_in_own_work = record_of(self)->in_own_work;
        record_of(self)->in_own_work = true;
        if (active->setting && active->setting->plugin[0])
            call_keeping_vectors((void (*)(void *))active->injector->on_event, event);
        else
            active->injector->on_event(event);
        record_of(self)->in_own_work = was_in_own_work;
    }
    *offer_of(self) = (struct offer){0};
}

static void offer_plain(struct thread *self, enum jostle_event_kind kind, const struct step *step,
                        bool from_libc)
{
    if (injection_wants(kind))
        injection_offer(self, &(struct jostle_event){.kind = kind}, step, from_libc);
}

void injection_point(struct thread *self, const struct step *step)
{
    if (clock_next_deadline() != TIME_NEVER)
        offer_plain(self, JOSTLE_TIMED_POINT, step, self->call_in_libc);
    offer_plain(self, JOSTLE_POINT, step, self->call_in_libc);
}

/* An instruction is a timed point only where the plan has a use for one. To offer them all would
 * slow every program that has a timer. */
static bool is_timed_point_planned(site_key site)
{
    for (size_t i = 0; i < injectors.on; i++)
        if (injectors.all[i].events & JOSTLE_TIMED_POINT &&
            choice_is_planned_at(site_with_aspect(site, ASPECT_INJECTOR + injectors.all[i].index)))
            return true;
    return false;
}

void injection_access(struct thread *self, const struct step *step, bool in_libc)
{
    if (shared->plan.has_faults && is_timed_point_planned(step->site))
        offer_plain(self, JOSTLE_TIMED_POINT, step, in_libc);
    offer_plain(self, JOSTLE_ACCESS, step, in_libc);
}

void injection_woken(struct thread *self, const struct step *step)
{
    offer_plain(self, JOSTLE_WOKEN, step, true);
}

void injection_loaded(struct thread *self)
{
    offer_plain(self, JOSTLE_LOADED, &(struct step){.site = SITE_NONE}, true);
}

/* The run may begin in the middle of another event. */
void injection_begun(struct thread *self)
{
    if (!injection_wants(JOSTLE_BEGUN))
        return;
    const struct suspended_offer before = injection_suspend(self);
    offer_plain(self, JOSTLE_BEGUN, &(struct step){.site = SITE_NONE}, true);
    injection_resume(self, &before);
}

struct suspended_offer injection_suspend(struct thread *self)
{
    const struct suspended_offer before = {*offer_of(self), self->sync_call, self->call_in_libc};
    *offer_of(self) = (struct offer){0};
    return before;
}

void injection_resume(struct thread *self, const struct suspended_offer *before)
{
    *offer_of(self) = before->offer;
    self->call_in_libc = before->call_in_libc;
    self->sync_call = before->sync_call;
}

void injection_failed(struct thread *self)
{
    offer_plain(self, JOSTLE_FAILED, &(struct step){.site = SITE_NONE}, true);
}
