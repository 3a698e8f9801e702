# Each tests/fuzz/fuzz_NAME.c is one libFuzzer target; the files in support/ serve them all. A target starts from what
# earlier runs kept, from tests/fuzz/seeds/NAME/ and from tests/fuzz/NAME.dict, where there are any.
#
#   make fuzz FUZZ_SECONDS=600 FUZZ_TARGETS="text elf"
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 30
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_FLAGS ?= -timeout=20 -verbosity=0 -print_final_stats=1
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/fuzz_%)
FUZZ_RUNS := $(FUZZ_TARGETS:%=fuzz-run-%)

.PHONY: fuzz fuzz-build fuzz-programs $(FUZZ_RUNS)
fuzz: $(FUZZ_RUNS)

# The library is built again, by a make of its own, with the instrumentation that guides the fuzzer.
fuzz-build:
	$(MAKE) fuzz-programs BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) \
		CFLAGS="-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"

fuzz-programs: $(FUZZ_PROGRAMS)

$(FUZZ_PROGRAMS): %: %.o $(call objects,$(wildcard tests/fuzz/support/*.c)) $(LIBRARY)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

$(FUZZ_RUNS): fuzz-run-%: fuzz-build
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/tests/fuzz/fuzz_$* $(FUZZ_FLAGS) -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(FUZZ_BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*)
