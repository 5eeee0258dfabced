# The C tests: make -C tests/c -j2 asan tsan aarch64
#
# Each test_*.c is a program. Those named test_cann_* run twice, with the full and then the nano
# stand-in on the loader's path. The C++ example runs too, with the preloaded library.
# Everything is built and run under build/c/<target>/.

TARGETS := asan tsan aarch64
ROOT := $(abspath $(dir $(firstword $(MAKEFILE_LIST)))/../..)

ifndef TARGET

.PHONY: all clean $(TARGETS)
all: $(TARGETS)
$(TARGETS):
	+@$(MAKE) --no-print-directory -C $(ROOT) -f tests/c/Makefile TARGET=$@
clean:
	rm -rf $(ROOT)/build/c

else

asan_FLAGS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
tsan_FLAGS := -O1 -fsanitize=thread
aarch64_FLAGS := -O2
# A sanitizer's fixed memory map can clash with a recent kernel's address randomisation.
asan_RUN := $(shell setarch -R true 2>/dev/null && echo setarch -R)
tsan_RUN := env TSAN_OPTIONS=halt_on_error=1:suppressions=$(ROOT)/tests/c/tsan.supp $(asan_RUN)
aarch64_RUN := qemu-aarch64 -L /usr/aarch64-linux-gnu
ifeq ($(TARGET),aarch64)
override CC := aarch64-linux-gnu-gcc
override CXX := aarch64-linux-gnu-g++
endif

OUT := build/c/$(TARGET)
FLAGS := -std=gnu11 -Wall -Wextra -Werror -D_GNU_SOURCE -Iinclude -Ic_src -fvisibility=hidden \
	-fPIC -pthread -g $($(TARGET)_FLAGS)
LINK_LIBRARY = $(CC) $(FLAGS) -shared $^ -ldl -Wl,-soname,$(@F) -o $@
PRODUCT_LINK := -Wl,-z,nodelete -Wl,-Bsymbolic-functions

objects = $(patsubst %.c,$(OUT)/%.o,$(wildcard $(1)))
BASE := $(call objects,c_src/core/base/*.c c_src/posix/*.c)
MODULE := $(addprefix c_src/,$(addsuffix /*.c,core core/config recorder recorder/* markers advice api))
HARNESS := $(call objects,$(filter-out tests/c/test_%,$(wildcard tests/c/*.c)))
LEDGER := $(OUT)/libstandin_ledger.so
MACHINE := $(OUT)/machine
MACHINE_LIBRARIES := $(addprefix $(MACHINE)/,libacl_rt.so libprofapi.so libascend_hal.so)
TESTS := $(basename $(notdir $(wildcard tests/c/test_*.c)))
CANN_TESTS := $(filter test_cann_%,$(TESTS))
RUNS := $(addprefix alone/,$(filter-out $(CANN_TESTS),$(TESTS))) \
	$(addprefix full/,$(CANN_TESTS)) $(addprefix nano/,$(CANN_TESTS))

.PHONY: check example $(RUNS)
.SECONDARY:
.SECONDEXPANSION:
check: $(RUNS) example

PRELOAD := LD_PRELOAD=$(ROOT)/$(OUT)/libge_prof_preload.so
EXAMPLE_RUN := env $(PRELOAD) ASAN_OPTIONS=verify_asan_link_order=0
ifeq ($(TARGET),aarch64)
EXAMPLE_RUN := -E $(PRELOAD)
endif
example: $(addprefix $(OUT)/,native_server libge_prof_preload.so libge_prof.so full/libprofimpl.so)
	@rm -rf $(OUT)/run/$@ && mkdir -p $(OUT)/run/$@
	@cd $(OUT)/run/$@ && env -u ASCEND_HOME_PATH LD_LIBRARY_PATH=$(ROOT)/$(OUT):$(ROOT)/$(OUT)/full \
		python3 $(ROOT)/tests/support/native_example.py $($(TARGET)_RUN) $(EXAMPLE_RUN) $(ROOT)/$<
	@echo "ok $(TARGET) $@"

$(RUNS): $(OUT)/$$(@F) $(OUT)/libge_prof_collector.so
$(filter full/%,$(RUNS)): $(OUT)/full/libprofapi.so $(OUT)/full/libprofimpl.so
$(filter nano/%,$(RUNS)): $(OUT)/nano/libprofapi.so $(OUT)/nano/libprofimpl.so
alone/test_direct: $(OUT)/libge_prof_direct.so
$(RUNS):
	@rm -rf $(OUT)/run/$@ && mkdir -p $(OUT)/run/$@
	@cd $(OUT)/run/$@ && env -u ASCEND_HOME_PATH -u GE_PROF_CONFIG STANDIN=$(@D) \
		LD_LIBRARY_PATH=$(ROOT)/$(OUT):$(ROOT)/$(OUT)/$(@D) \
		$($(TARGET)_RUN) $(ROOT)/$(OUT)/$(@F)
	@echo "ok $(TARGET) $@"

$(OUT)/%.o: %.c tests/c/Makefile
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) -Itests -MMD -c $< -o $@

$(OUT)/libge_prof.so: $(call objects,$(MODULE)) $(BASE)
	@$(LINK_LIBRARY) $(PRODUCT_LINK)

$(OUT)/libge_prof_collector.so: $(call objects,c_src/collector/*.c) $(BASE)
	@$(LINK_LIBRARY) $(PRODUCT_LINK)

$(OUT)/libge_prof_direct.so: $(filter-out %/embedded.o,$(call objects,c_src/collector/*.c)) \
		$(call objects,c_src/direct/*.c c_src/core/cann.c) $(BASE)
	@$(LINK_LIBRARY) $(PRODUCT_LINK)

$(OUT)/libge_prof_preload.so: $(call objects,c_src/preload/*.c)
	@$(LINK_LIBRARY) $(PRODUCT_LINK)

$(OUT)/full/libascendcl.so: $(call objects,tests/standins/native/[demr]*.c) $(OUT)/full/libprofapi.so
	@$(LINK_LIBRARY) -Wl,-Bsymbolic

$(OUT)/native_server: examples/native_server.cpp $(OUT)/full/libascendcl.so
	@$(CXX) -std=c++17 -Wall -Wextra -Werror -pthread -g $($(TARGET)_FLAGS) -Itests/standins/native \
		$^ -Wl,-rpath-link,$(OUT):$(OUT)/full -o $@

$(MACHINE)/libascend_hal.so: $(call objects,tests/standins/machine/hal.c tests/standins/machine/faults.c)
$(MACHINE)/libprofapi.so: $(OUT)/tests/standins/machine/tools.o $(MACHINE)/libascend_hal.so
$(MACHINE)/libacl_rt.so: $(OUT)/tests/standins/machine/runtime.o $(MACHINE)/libprofapi.so
$(MACHINE_LIBRARIES):
	@mkdir -p $(@D)
	@$(LINK_LIBRARY)

$(OUT)/test_direct: $(MACHINE_LIBRARIES)
$(OUT)/test_direct: private FLAGS += -Wl,--no-as-needed,-rpath,$(ROOT)/$(MACHINE)

$(LEDGER): $(OUT)/tests/standins/ledger.o
	@$(LINK_LIBRARY)

$(OUT)/nano/libprofapi.so: private FLAGS += -DNANO
$(OUT)/%/libprofapi.so: tests/standins/front.c $(LEDGER)
	@mkdir -p $(@D)
	@$(LINK_LIBRARY)

$(OUT)/%/libprofimpl.so: $(OUT)/tests/standins/%.o \
		$(call objects,tests/standins/capture.c tests/standins/settings.c) $(LEDGER)
	@mkdir -p $(@D)
	@$(LINK_LIBRARY)

$(OUT)/test_%: $(OUT)/tests/c/test_%.o $(HARNESS) $(OUT)/libge_prof.so $(LEDGER)
	@$(CC) $(FLAGS) $^ -ldl -o $@

-include $(wildcard $(OUT)/*/*/*.d $(OUT)/*/*/*/*.d)

endif
