# make              build/queryfs
# make install      under PREFIX (/usr/local), staged in DESTDIR if that is set; uninstall undoes it
# make deb          a Debian package, in build/
# make demo         mounts a small data set and asks it a question
# make test         every test, then every test again under ASan and UBSan
# make test-long    the same, with the full seeded matrices
# make standin      build/standin/queryfs, for tests: it has a PTX interpreter in place of cudart
# make test-threads the daemon, under load and spilling, under ThreadSanitizer
# make soak         64 shells use one mount for SOAK_QUERIES queries; then cancelling is timed
# make test-cluster shards on a real Ray cluster, in a network of its own; bench-cluster times them
# make test-ports   the unit tests and SQL cases on Debian 13, and on aarch64 under qemu; as root
# make lint         formatting, static analysis and layering
# make fuzz         each fuzz target for FUZZ_SECONDS
# make bench        times queryfs beside other engines; takes SCALE, PARTS and PEERS
# make gpu-bundle   packs what is needed to test and time a card on another machine
# make setup        installs what plain `make` needs; the targets from deb on do that themselves
#
# BUILD=DIR builds elsewhere, and CUDA=no builds without CUDA even where it is installed.

PREFIX ?= /usr/local
BUILD ?= build
VENV ?= build/venv
CFLAGS ?= -O2 -g
# LLVM 19 or later, the oldest first. The runtime's bitcode must come from that LLVM's own clang.
LLVM_CONFIG ?= $(or $(firstword $(sort $(wildcard $(foreach folder,$(subst :, ,$(PATH)),\
	$(folder)/llvm-config-19 $(folder)/llvm-config-[2-9][0-9])))),llvm-config)
CLANG ?= $(LLVM_BIN)/clang
export CUDA_HOME ?= $(or $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))),/usr/local/cuda)
FUZZ_SECONDS ?= 600
SCALE ?= 1
SOAK_QUERIES ?= 100000
JOBS ?= $(shell nproc)

# ---- Flags. The tools that are asked here may not be installed yet: see `toolchain`.

PACKAGES := fuse3 glib-2.0 inih zlib libisal libzstd liblz4 libxxhash libpcre2-8 expat \
	libarchive snappy libbrotlidec
LLVM_PARTS := orcjit passes native nvptxcodegen bitreader bitwriter irreader linker
LLVM_BIN := $(shell $(LLVM_CONFIG) --bindir 2>/dev/null)
PACKAGE_LIBS := $(shell pkg-config --libs $(PACKAGES) 2>/dev/null)

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
INCLUDES := $(shell pkg-config --cflags $(PACKAGES) 2>/dev/null) \
	-I$(shell $(LLVM_CONFIG) --includedir 2>/dev/null)
LIBS := $(shell $(LLVM_CONFIG) --link-static --ldflags --libs $(LLVM_PARTS) 2>/dev/null) \
	$(PACKAGE_LIBS) -lpg_query -lstdc++ -lm -ldl -lrt -pthread

# Loading PTX through the runtime API came with CUDA 12.8.
CUDA ?= $(if $(shell grep -sl cudaLibraryLoadData $(CUDA_HOME)/include/cuda_runtime_api.h),yes,no)
ifeq ($(CUDA),yes)
INCLUDES += -I$(CUDA_HOME)/include
LIBS += -L$(CUDA_HOME)/lib64 -L$(CUDA_HOME)/lib -lcudart_static
LEFT_OUT := gpu/no_cuda.c
else
LEFT_OUT := gpu/cuda.c
endif

# On Arm, GCC would fuse multiplications and additions, which round differently, and char is unsigned.
COMPILE := -std=gnu11 -D_GNU_SOURCE -pthread -ffp-contract=off -fsigned-char $(WARNINGS) \
	-I. $(INCLUDES:-I%=-isystem %)
COMPILE_FOR_GPU := -std=gnu11 -O2 -ffreestanding --target=nvptx64-nvidia-cuda -march=sm_75 \
	--cuda-feature=+ptx78 -nogpulib -ffp-contract=off $(WARNINGS) -I.
# Most of the program is LLVM, and most of the time that it takes to start goes on relocations.
LINK := -B$(LLVM_BIN) -fuse-ld=lld -Wl,--gc-sections,--as-needed,-z,pack-relative-relocs
# A worker finds the runtime functions of a plan by name.
LINK += '-Wl,--export-dynamic-symbol=rt_*'

# ---- The program, the tests' programs and the fuzz targets.

LIBRARY_SOURCES := $(filter-out $(LEFT_OUT),$(sort \
	$(shell find $(wildcard config mem gpu spill engine) -name '*.[cS]')))
PROGRAM_SOURCES := $(wildcard fusefs/*/*.c)
RUNTIME_SOURCES := $(wildcard engine/runtime/*.c)
LIBDEVICE := $(if $(filter yes,$(CUDA)),$(wildcard $(CUDA_HOME)/nvvm/libdevice/libdevice.10.bc))
RUNTIME_SOURCES += $(if $(LIBDEVICE),engine/runtime/host/maths.c)
TEST_SOURCES := $(wildcard $(foreach folder,config mem spill gpu engine/* tools,tests/$(folder)/*.c))
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
C_SOURCES := $(filter %.c,$(LIBRARY_SOURCES)) $(PROGRAM_SOURCES) $(TEST_SOURCES) $(FUZZ_SOURCES) \
	tests/bundle/programs.c tests/faults/inject.c
STANDIN_SOURCES := $(wildcard tests/standin/*.c tests/standin/ptx/*.c)
STANDIN_TEST_SOURCES := $(wildcard tests/standin/selftest/*.c)
C_SOURCES += $(if $(filter yes,$(CUDA)),$(STANDIN_SOURCES) $(STANDIN_TEST_SOURCES))

# A file named *_simd.c is also compiled for each of these: see engine/base/simd.h.
SIMD_LEVELS := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),avx2 avx512)
FOR_AVX2 := -mavx2 -mbmi -mbmi2 -mpclmul -mpopcnt
FOR_AVX512 := $(FOR_AVX2) -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi2

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $1) \
	$(foreach level,$(SIMD_LEVELS),$(patsubst %.c,%.$(level),$(filter %_simd.c,$1))))
TEST_PROGRAMS := $(TEST_SOURCES:tests/%.c=$(BUILD)/%)
FUZZ_PROGRAMS := $(FUZZ_SOURCES:tests/%.c=$(BUILD)/%)

SAY = @echo "$1 $(or $2,$@)" && mkdir -p $(@D) &&

$(BUILD)/queryfs: $(call objects,$(PROGRAM_SOURCES)) $(BUILD)/libqueryfs.a
	$(call SAY,LINK) $(CC) $(CFLAGS) $(LINK) $(LDFLAGS) -o $@ $^ $(LIBS)

$(TEST_PROGRAMS) $(FUZZ_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(BUILD)/libqueryfs.a
	$(call SAY,LINK) $(CC) $(CFLAGS) $(LINK) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/faults/queryfs: tests/faults/inject.c $(call objects,tests/faults/inject.c $(PROGRAM_SOURCES)) \
		$(BUILD)/libqueryfs.a
	$(call SAY,LINK) $(CC) $(CFLAGS) $(LINK) $(LDFLAGS) -o $@ $(filter-out $<,$^) $(LIBS) \
		$$(sed -nE 's/^FALLIBLE\((\w+),.*/-Wl,--wrap=\1/p' $<)

$(BUILD)/libqueryfs.a: $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	$(call SAY,CC,$<) $(CC) $(COMPILE) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.avx2.o: %.c $(BUILD)/flags
	$(call SAY,CC,$< (AVX2)) $(CC) $(COMPILE) $(CFLAGS) -DSIMD_FOR_AVX2 $(FOR_AVX2) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.avx512.o: %.c $(BUILD)/flags
	$(call SAY,CC,$< (AVX-512)) $(CC) $(COMPILE) $(CFLAGS) -DSIMD_FOR_AVX512 $(FOR_AVX512) -MMD -MP -c -o $@ $<

$(BUILD)/obj/engine/codegen/jit/bitcode.o: engine/codegen/jit/bitcode.S $(BUILD)/runtime.bc
	$(call SAY,AS,$<) $(CC) -DRUNTIME_BITCODE='"$(BUILD)/runtime.bc"' -c -o $@ $<

# These are mostly simple loops over batches of values, which GCC's -O2 leaves scalar.
$(BUILD)/obj/engine/formats/parquet/%.o $(BUILD)/obj/engine/store/table/deferred%o: \
	private COMPILE += -ftree-vectorize

# A newer expat deprecates a function whose successor the older ones lack.
$(BUILD)/obj/engine/formats/xlsx/package.o: private COMPILE += -Wno-error=deprecated-declarations

$(BUILD)/obj/engine/cluster/bridge.o: engine/cluster/actor.py engine/cluster/bridge.py

$(BUILD)/runtime.bc: $(RUNTIME_SOURCES:%.c=$(BUILD)/nvptx/%.bc)
	$(call SAY,LINK) $(LLVM_BIN)/llvm-link -o $@ $^

$(BUILD)/nvptx/%.bc: %.c | toolchain
	$(call SAY,NVPTX,$<) $(CLANG) $(COMPILE_FOR_GPU) -MMD -MP -emit-llvm -c -o $@ $<

$(BUILD)/nvptx/engine/runtime/host/maths.bc: COMPILE_FOR_GPU += \
	-Xclang -mlink-builtin-bitcode -Xclang $(LIBDEVICE)

$(BUILD)/bundle/programs: $(patsubst %,$(BUILD)/bundle/%.o,queryfs sqltest gpubench) \
		$(call objects,tests/bundle/programs.c $(filter-out %/main.c,$(PROGRAM_SOURCES))) \
		$(BUILD)/libqueryfs.a
	$(call SAY,LINK) $(CC) $(CFLAGS) $(LINK) $(LDFLAGS) -o $@ $^ $(LIBS)

RENAME_MAIN = $(call SAY,RENAME) $(LLVM_BIN)/llvm-objcopy --redefine-sym main=$(basename $(@F))_main $< $@

$(BUILD)/bundle/queryfs.o: $(BUILD)/obj/fusefs/cli/main.o
	$(RENAME_MAIN)

$(BUILD)/bundle/%.o: $(BUILD)/obj/tests/tools/%.o
	$(RENAME_MAIN)

# Changes only when the flags do, so that objects built with others are built again.
$(BUILD)/flags: toolchain
	@mkdir -p $(@D)
	@flags='$(CC) $(COMPILE) $(CFLAGS)'; [ "$$flags" = "$$(cat $@ 2>/dev/null)" ] || echo "$$flags" > $@

toolchain:
	$(if $(and $(PACKAGE_LIBS),$(wildcard $(LLVM_BIN)/ld.lld)),,\
		$(error some tools or libraries are missing; on Debian, `make setup` installs them))

-include $(shell find $(BUILD)/obj $(BUILD)/nvptx -name '*.d' 2>/dev/null)

# ---- The stand-in for the CUDA runtime: see tests/standin/standin.h.

STANDIN_PROGRAMS := $(addprefix $(BUILD)/standin/,queryfs sqltest selftest)
STANDIN_PRODUCT := $(call objects,gpu/cuda.c) $(BUILD)/libqueryfs.a

standin: $(STANDIN_PROGRAMS)

$(BUILD)/standin/queryfs: $(call objects,$(PROGRAM_SOURCES)) $(STANDIN_PRODUCT)
$(BUILD)/standin/sqltest: $(call objects,tests/tools/sqltest.c) $(STANDIN_PRODUCT)
$(BUILD)/standin/selftest: $(call objects,$(STANDIN_TEST_SOURCES))
$(STANDIN_PROGRAMS): $(call objects,$(STANDIN_SOURCES))
	$(call SAY,LINK) $(CC) $(CFLAGS) $(LINK) $(LDFLAGS) -o $@ $^ $(filter-out -lcudart_static,$(LIBS))

# For the hand-written kernels of `make bench PARTS=card`.
$(BUILD)/standin/libstandin.so: $(STANDIN_SOURCES) $(call objects,$(STANDIN_SOURCES))
	$(call SAY,LINK) $(CC) $(COMPILE) $(CFLAGS) -shared -fPIC -o $@ $(STANDIN_SOURCES) \
		$(shell pkg-config --libs glib-2.0) -lm

# Without a toolkit, the headers come from NVIDIA's Python packages.
ifneq ($(CUDA),yes)
CUDA_OBJECTS := $(call objects,gpu/cuda.c $(STANDIN_SOURCES) $(STANDIN_TEST_SOURCES))
$(CUDA_OBJECTS): private COMPILE += \
	$$(printf -- '-isystem %s ' $(VENV)/lib/python*/site-packages/nvidia/cuda_*/include)
$(CUDA_OBJECTS): | cuda-headers
cuda-headers:
	@$(SETUP) cuda-headers $(VENV)
endif

# ---- Installing.

# sudo drops PATH and CUDA_HOME, so a build under it could be another program, and root's files.
install: $(if $(and $(SUDO_USER),$(wildcard $(BUILD)/queryfs)),,$(BUILD)/queryfs)
	@config/install/files.sh install '$(DESTDIR)' '$(PREFIX)' $(BUILD)/queryfs

uninstall:
	@config/install/files.sh uninstall '$(DESTDIR)' '$(PREFIX)'

# ---- Tasks. Each installs what it needs, and builds in a new make, which then sees it.

SETUP := tests/scripts/setup.sh
AGAIN = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
# Calls through a generic pointer, such as GDestroyNotify or a kernel's, are not checked.
SANITIZE := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize=function \
	-fno-sanitize-recover=all

setup:
	@$(SETUP) build

demo: setup
	@+$(AGAIN) $(BUILD)/queryfs
	@docs/demo/run.sh $(BUILD)/queryfs

deb:
	@$(SETUP) deb
	@+$(AGAIN) $(BUILD)/queryfs
	@config/install/deb.sh $(BUILD)/queryfs $(BUILD)

test-programs: $(BUILD)/queryfs $(TEST_PROGRAMS) $(BUILD)/bundle/programs $(BUILD)/faults/queryfs
test-programs: standin

test-long: export QUERYFS_TEST_LONG = 1
test test-long:
	@$(SETUP) test $(VENV)
	@+$(AGAIN) test-programs
	@+$(AGAIN) test-programs BUILD=$(BUILD)/sanitize CC=$(CLANG) CFLAGS='$(SANITIZE)'
	@JOBS=$(JOBS) tests/scripts/test.sh $(VENV) $(BUILD) $(BUILD)/sanitize

test-threads:
	@$(SETUP) test $(VENV)
	@+$(AGAIN) $(BUILD)/threads/queryfs BUILD=$(BUILD)/threads CC=$(CLANG) \
		CFLAGS='-O1 -g1 -fsanitize=thread'
	@QUERYFS=$(abspath $(BUILD)/threads/queryfs) bats --print-output-on-failure tests/threads

soak: setup
	@+$(AGAIN) $(BUILD)/queryfs
	@tests/soak/soak.sh $(BUILD)/queryfs 64 $(SOAK_QUERIES)
	@tests/soak/cancel.sh $(BUILD)/queryfs

SEALED = QUERYFS=$(abspath $(BUILD)/queryfs) tests/cluster/sealed.sh $(VENV)

test-cluster: CLUSTER_TASK = timeout -k 10 8m bats --print-output-on-failure tests/cluster/ray.bats
bench-cluster: CLUSTER_TASK = sh -c 'tests/cluster/scale.sh && tests/cluster/overhead.sh'
bench-cluster: export CLUSTER_NODES = north south east
test-cluster bench-cluster:
	@$(SETUP) cluster $(VENV)
	@+$(AGAIN) $(BUILD)/queryfs
	@$(SEALED) $(CLUSTER_TASK)

test-ports:
	@$(SETUP) ports
	@for system in debian13 aarch64; do JOBS=$(JOBS) tests/ports/run.sh $(BUILD)/ports $$system || exit; done

lint:
	@$(SETUP) lint $(VENV)
	@tests/scripts/lint.sh $(VENV)
	@+$(AGAIN) -k layers tidy

layers: $(call objects,$(LIBRARY_SOURCES) $(PROGRAM_SOURCES))
	@echo "LINT calls" && nm -A -g $^ | awk -f tests/scripts/layers.awk

tidy: $(addprefix $(BUILD)/tidy/,$(basename $(C_SOURCES)))

# The object stands for the headers that the source includes.
$(BUILD)/tidy/%: %.c $(BUILD)/obj/%.o .clang-tidy
	$(call SAY,TIDY,$<) { clang-tidy-19 --quiet $< -- $(COMPILE) -fno-caret-diagnostics && touch $@; }

fuzz-programs: $(FUZZ_PROGRAMS)

fuzz:
	@$(SETUP) fuzz
	@+$(AGAIN) fuzz-programs BUILD=$(BUILD)/fuzzing CC=$(CLANG) \
		CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' LDFLAGS=-fsanitize=fuzzer
	@tests/scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_SOURCES:tests/%.c=$(BUILD)/fuzzing/%)

bench:
	@$(SETUP) bench $(BUILD)/bench $(filter card,$(PARTS))
	@+$(AGAIN) $(BUILD)/queryfs $(if $(filter card,$(PARTS)),standin $(BUILD)/standin/libstandin.so)
	@$(BUILD)/bench/peers/bin/python tests/bench/main.py $(BUILD)/queryfs $(BUILD)/bench --scale $(SCALE) \
		$(if $(PARTS),--parts $(PARTS)) $(if $(PEERS),--peers $(PEERS))

gpu-bundle: setup
	$(if $(filter yes,$(CUDA)),,$(error the bundle needs CUDA 12.8 or later: set CUDA_HOME))
	@+$(AGAIN) $(BUILD)/bundle/programs
	@tests/bundle/pack.sh $(BUILD)/bundle/programs $(BUILD)/queryfs-gpu.tar.gz

clean:
	rm -rf $(BUILD)

.PHONY: standin cuda-headers install uninstall deb soak test-threads test-cluster bench-cluster gpu-bundle
.PHONY: test-ports toolchain setup demo test-programs test test-long lint layers tidy fuzz-programs fuzz bench clean
.DELETE_ON_ERROR:
.SECONDARY:
