# make          build/queryfs
BUILD ?= build
CFLAGS ?= -O2 -g
LLVM_CONFIG ?= llvm-config-19
CLANG ?= clang-19

PACKAGES := fuse3 glib-2.0 inih zlib libzstd liblz4 libxxhash libpcre2-8
LLVM_PARTS := orcjit passes x86codegen nvptxcodegen bitreader bitwriter linker

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
INCLUDES := -I. $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)) \
	-I$(shell $(LLVM_CONFIG) --includedir))
COMPILE := -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) $(INCLUDES)
LIBS := $(shell $(LLVM_CONFIG) --link-static --ldflags --libs $(LLVM_PARTS)) -lstdc++ \
	$(shell pkg-config --libs $(PACKAGES)) -lpg_query -lm -ldl -pthread

LIBRARY_SOURCES := $(shell find config mem gpu spill engine -name '*.c')
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
PROGRAM_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard fusefs/*.c))

$(BUILD)/queryfs: $(PROGRAM_OBJECTS) $(BUILD)/libqueryfs.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fuse-ld=gold -o $@ $^ $(LIBS)

$(BUILD)/libqueryfs.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libqueryfs.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -fuse-ld=gold -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(COMPILE) $(CFLAGS) -MMD -MP -c -o $@ $<

.SECONDARY:
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
