/* From a KernelSpec to a device's Kernel, which is compiled and cached as a whole. */
#include "engine/codegen/compiler.h"
#include "engine/codegen/emitter.h"

#include <string.h>

/* The emulated device has no use for PTX, but whoever asked for dumps wants to see it. */
static bool dump_ptx(Compiler *compiler, const Emitter *emulated, GError **error)
{
    Emitter e = emitter_new(emulated->arena, emulated->arena, emulated->spec, true);
    emit_device_kernel(&e);
    g_autofree char *ptx =
        compile_to_ptx(compiler, e.spec->step, e.routines, routines_digest(e.routines), error);
    return ptx;
}

static bool load(Compiler *compiler, const Emitter *e, Target target, Devices *devices, Code *code,
                 GError **error)
{
    g_autofree char *ptx = NULL;
    KernelImage image = {.phase_count = DEVICE_PHASES};
    if (target == TARGET_PTX) {
        image.entry = e->routine->name;
        image.ptx = ptx =
            compile_to_ptx(compiler, e->spec->step, e->routines, code->entries->key, error);
        if (!ptx)
            return false;
        code->size = strlen(ptx);
    } else {
        if ((compiler->config->dump_dir && !dump_ptx(compiler, e, error)) ||
            !compile_for_host(compiler, e->spec->step, e->routines, target, code, error))
            return false;
        image.phase = (EmulatedPhase *)code->entries->function;
    }
    code->device_kernel = devices_load_kernel(devices, &image, error);
    return code->device_kernel;
}

static Code *find_or_compile(Compiler *compiler, const Emitter *e, Devices *devices, GError **error)
{
    CodeKey key = routines_digest(e->routines);
    int64_t work = e->spec->work;
    CodeEntry *found = code_cache_find(compiler->cache, key);
    if (found && !entry_is_due(found, work))
        return found->code;
    bool can_improve = !e->is_ptx && routines_can_be_optimised(e->routines);
    bool optimises = can_improve && (found || work >= REPAYS_AT_ONCE);
    if (found)
        code_cache_release(compiler->cache, found->code);
    Code *code = code_new(1);
    *code->entries = (CodeEntry){key, code, NULL, optimises || !can_improve, work};
    Target target = e->is_ptx ? TARGET_PTX : optimises ? TARGET_HOST : TARGET_QUICK;
    if (!load(compiler, e, target, devices, code, error)) {
        code_cache_release(compiler->cache, code);
        return NULL;
    }
    code_cache_add(compiler->cache, code);
    return code;
}

Kernel *kernel_for_device(Compiler *compiler, Arena *arena, const KernelSpec *spec,
                          Devices *devices, GError **error)
{
    int64_t began = g_get_monotonic_time();
    Emitter e = emitter_new(arena_new(), arena, spec, !device_is_emulated(devices_get(devices, 0)));
    emit_device_kernel(&e);
    Code *code = find_or_compile(compiler, &e, devices, error);
    arena_free(e.arena);
    if (!code)
        return NULL;
    ARRAY_PUSH(arena, e.kernel->codes, code);
    e.kernel->device_kernel = code->device_kernel;
    e.kernel->compile_micros = g_get_monotonic_time() - began;
    return e.kernel;
}
