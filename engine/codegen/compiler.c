/* From a KernelSpec to a Kernel: emit the IR, look for it in the cache, and compile it if it is not
 * there. Optimising takes several times as long as compiling without, so at first it is done only
 * for the stages that will repay it at once. A kernel that is used again is compiled again, in
 * full. */
#include "engine/codegen/cache.h"
#include "engine/codegen/emitter.h"

#include <inttypes.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <string.h>
#include <xxhash.h>

enum {
    REPAYS_AT_ONCE = 1000000,       /* tuples of one stage */
    REPAYS_IN_TIME = 100000,        /* tuples of all the runs of a kernel that is used again */
    MAX_OPTIMISED_BYTES = 48 << 10, /* of bitcode; the time that it takes grows faster */
    CODE_OVERHEAD_BYTES = 16 << 10, /* whole pages for code and constants, and the JIT's records */
};

struct Compiler {
    const Config *config;
    Backend *backend;
    CodeCache *cache;
    _Atomic uint64_t serial; /* keeps the names in the JIT apart */
};

/* One module on its way. */
typedef struct {
    Emitter emitter;
    Exports exports;
    CodeKey key;
    size_t bitcode_size;
} Draft;

Compiler *compiler_new(const Config *config, MemManager *memory)
{
    Compiler *compiler = g_new0(Compiler, 1);
    compiler->config = config;
    compiler->backend = backend_new();
    compiler->cache = code_cache_new(compiler->backend, memory, config->code_cache_entries);
    return compiler;
}

void compiler_free(Compiler *compiler)
{
    code_cache_free(compiler->cache);
    backend_free(compiler->backend);
    g_free(compiler);
}

CodeCacheStats compiler_stats(Compiler *compiler)
{
    return code_cache_stats(compiler->cache);
}

static void draft_open(Draft *draft, Arena *arena, const KernelSpec *spec, Target target,
                       Exports emit(Emitter *))
{
    emitter_open(&draft->emitter, arena, spec, target == TARGET_PTX);
    backend_prepare(target, draft->emitter.module);
    draft->exports = emit(&draft->emitter);
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(draft->emitter.module);
    draft->bitcode_size = LLVMGetBufferSize(bitcode);
    XXH128_hash_t hash = XXH3_128bits(LLVMGetBufferStart(bitcode), draft->bitcode_size);
    draft->key = (CodeKey){hash.low64, hash.high64};
    LLVMDisposeMemoryBuffer(bitcode);
}

static bool dump(const Compiler *compiler, const Draft *draft, const char *extension,
                 const char *text, GError **error)
{
    const char *folder = compiler->config->dump_dir;
    if (!folder)
        return true;
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return error_from_errno(error, "make engine.dump_dir", folder);
    g_autofree char *path =
        g_strdup_printf("%s/step%d-%016" PRIx64 ".%s", folder, draft->emitter.spec->step->id + 1,
                        draft->key.low, extension);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

/* LLVM trusts its input, so a fault of the emitter would otherwise end the process, or worse. */
static LLVMMemoryBufferRef compile(Compiler *compiler, const Draft *draft, Target target,
                                   GError **error)
{
    LLVMModuleRef module = draft->emitter.module;
    char *text = compiler->config->dump_dir ? LLVMPrintModuleToString(module) : NULL, *fault = NULL;
    bool sound = dump(compiler, draft, "ll", text, error);
    if (sound && LLVMVerifyModule(module, LLVMReturnStatusAction, &fault))
        sound = error_set(error, ERROR_DEVICE, "internal error: a kernel is malformed: %s", fault);
    LLVMDisposeMessage(fault);
    LLVMDisposeMessage(text);
    return sound ? backend_compile(compiler->backend, target, module, error) : NULL;
}

static bool load_on_host(Compiler *compiler, const Draft *draft, Code *code, GError **error)
{
    int count = draft->exports.count;
    if (count == 0)
        return true;
    char **names = ARENA_ARRAY(draft->emitter.arena, char *, count);
    for (int i = 0; i < count; i++) {
        size_t length;
        names[i] = arena_printf(draft->emitter.arena, "%s_%" PRIu64,
                                LLVMGetValueName2(draft->exports.items[i], &length),
                                atomic_fetch_add(&compiler->serial, 1));
        LLVMSetValueName2(draft->exports.items[i], names[i], strlen(names[i]));
    }
    LLVMMemoryBufferRef object = compile(compiler, draft, code->target, error);
    if (!object)
        return false;
    code->size = LLVMGetBufferSize(object) + CODE_OVERHEAD_BYTES;
    code->functions = g_new(void *, count);
    code->loaded = backend_load(compiler->backend, object, count, names, code->functions, error);
    return code->loaded;
}

static char *compile_ptx(Compiler *compiler, const Draft *draft, GError **error)
{
    LLVMMemoryBufferRef output = compile(compiler, draft, TARGET_PTX, error);
    if (!output)
        return NULL;
    char *ptx = g_strndup(LLVMGetBufferStart(output), LLVMGetBufferSize(output));
    LLVMDisposeMemoryBuffer(output);
    if (!dump(compiler, draft, "ptx", ptx, error))
        g_clear_pointer(&ptx, g_free);
    return ptx;
}

/* The emulated device has no use for PTX, but whoever asked for dumps wants to see it. */
static bool dump_ptx(Compiler *compiler, const Emitter *emulated, GError **error)
{
    Draft draft;
    draft_open(&draft, emulated->arena, emulated->spec, TARGET_PTX, emit_device_kernel);
    g_autofree char *ptx = compile_ptx(compiler, &draft, error);
    emitter_close(&draft.emitter);
    return ptx;
}

static bool load_on_device(Compiler *compiler, const Draft *draft, Devices *devices, Code *code,
                           GError **error)
{
    g_autofree char *ptx = NULL;
    KernelImage image = {.phase_count = DEVICE_PHASES};
    if (code->target == TARGET_PTX) {
        size_t length;
        image.entry = LLVMGetValueName2(draft->exports.items[0], &length);
        image.ptx = ptx = compile_ptx(compiler, draft, error);
        if (!ptx)
            return false;
        code->size = strlen(ptx);
    } else {
        if ((compiler->config->dump_dir && !dump_ptx(compiler, &draft->emitter, error)) ||
            !load_on_host(compiler, draft, code, error))
            return false;
        image.phase = (EmulatedPhase *)code->functions[0];
    }
    code->device_kernel = devices_load_kernel(devices, &image, error);
    return code->device_kernel;
}

static void leave_unoptimised(const Draft *draft, Ir function)
{
    static const char *const ATTRIBUTES[] = {"noinline", "optnone"};
    for (size_t i = 0; i < G_N_ELEMENTS(ATTRIBUTES); i++)
        ir_add_attribute(&draft->emitter, function, ATTRIBUTES[i]);
}

static void choose_effort(const Draft *draft, bool in_full, Code *code)
{
    const Kernel *kernel = draft->emitter.kernel;
    bool is_huge = draft->bitcode_size > MAX_OPTIMISED_BYTES;
    code->target =
        !is_huge && (in_full || code->work >= REPAYS_AT_ONCE) ? TARGET_HOST : TARGET_QUICK;
    code->is_final = is_huge || code->target == TARGET_HOST;
    for (int i = 0; code->target == TARGET_HOST && !in_full && i < kernel->stages.count; i++)
        if (kernel->stages.items[i].tuples < REPAYS_AT_ONCE) {
            leave_unoptimised(draft, draft->exports.items[i]);
            code->is_final = false;
        }
}

/* `devices` is NULL for the CPU. */
static Kernel *kernel_for(Compiler *compiler, Arena *arena, const KernelSpec *spec,
                          Devices *devices, GError **error)
{
    int64_t began = g_get_monotonic_time(), work = spec->work;
    bool is_ptx = devices && !device_is_emulated(devices_get(devices, 0));
    Draft draft;
    draft_open(&draft, arena, spec, is_ptx ? TARGET_PTX : TARGET_HOST,
               devices ? emit_device_kernel : emit_cpu_kernel);
    Code *code = code_cache_find(compiler->cache, draft.key);
    bool again =
        code && !code->is_final && atomic_fetch_add(&code->work, work) + work >= REPAYS_IN_TIME;
    if (again)
        code_cache_release(compiler->cache, g_steal_pointer(&code));
    if (!code) {
        code = g_new(Code, 1);
        *code = (Code){.key = draft.key, .target = TARGET_PTX, .is_final = true, .work = work};
        if (!is_ptx)
            choose_effort(&draft, again, code);
        if (devices ? load_on_device(compiler, &draft, devices, code, error)
                    : load_on_host(compiler, &draft, code, error)) {
            code_cache_add(compiler->cache, code);
        } else {
            code_free(compiler->backend, code);
            code = NULL;
        }
    }
    Kernel *kernel = draft.emitter.kernel;
    emitter_close(&draft.emitter);
    kernel->code = code;
    kernel->compile_micros = g_get_monotonic_time() - began;
    return code ? kernel : NULL;
}

Kernel *kernel_for_cpu(Compiler *compiler, Arena *arena, const KernelSpec *spec, GError **error)
{
    Kernel *kernel = kernel_for(compiler, arena, spec, NULL, error);
    if (!kernel)
        return NULL;
    void **function = kernel->code->functions;
    ARRAY_EACH (stage, kernel->stages)
        stage->run = (KernelStage *)*function++;
    kernel->merges = ARENA_ARRAY(arena, KernelMerge *, spec->step->windows.count);
    for (int i = 0; i < spec->step->windows.count; i++)
        if (spec->step->windows.items[i].states.count)
            kernel->merges[i] = (KernelMerge *)*function++;
    return kernel;
}

Kernel *kernel_for_device(Compiler *compiler, Arena *arena, const KernelSpec *spec,
                          Devices *devices, GError **error)
{
    Kernel *kernel = kernel_for(compiler, arena, spec, devices, error);
    if (kernel)
        kernel->device_kernel = kernel->code->device_kernel;
    return kernel;
}

void kernel_release(Compiler *compiler, Kernel *kernel)
{
    if (kernel && kernel->code)
        code_cache_release(compiler->cache, kernel->code);
}

bool compiler_device_has(Compiler *compiler, const char *symbol)
{
    return backend_device_has(compiler->backend, symbol);
}
