# The test rig's targets; see tests/README.md. Those that install do so first and then call make again, because what
# the Makefile builds depends on the headers that it finds when it starts.

.PHONY: test test-full test-matrix test-cgroups test-soak demo lint test-kit test-tools test-convs
SUBMAKE = $(MAKE) --no-print-directory -s -j$(shell nproc)
RIG_ENV = BUILD=$(abspath $(BUILD))
# The downloads come first, so that the compiler works while they wait.
TEST_PROGRAMS = test-convs all test-tools unit-programs

test:
	@tests/install-deps test
	+@$(SUBMAKE) $(TEST_PROGRAMS)
	@$(RIG_ENV) tests/run $(or $(TESTS),unit python tests/e2e/*.bats)

test-full:
	@tests/install-deps test full
	+@$(SUBMAKE) $(TEST_PROGRAMS)
	@$(RIG_ENV) tests/run unit python $(wildcard tests/e2e/*.bats tests/e2e/full/*.bats)

test-matrix:
	@tests/install-deps test matrix
	@$(RIG_ENV) tests/matrix $(addprefix -r ,$(RELEASES)) $(TESTS)

test-cgroups:
	@tests/install-deps test cgroups
	+@$(SUBMAKE) all test-tools test-convs
	@$(RIG_ENV) tests/cgroups/boot $(or $(TESTS),tests/cgroups/*.bats)

test-soak:
	@tests/install-deps test
	+@$(SUBMAKE) all test-tools test-convs
	@$(RIG_ENV) SUITE_PROCESSES=200 tests/tools/capped bats tests/soak/soak.bats

demo:
	@tests/install-deps demo
	+@$(SUBMAKE) all test-convs CONVS_TREES=old
	@$(RIG_ENV) tests/demo

lint:
	@tests/install-deps lint
	+@$(SUBMAKE) $(BUILD)/build_config.h
	@$(RIG_ENV) tests/lint

# The kit is what a test cluster has in /usr/local, beside the product. It ignores CFLAGS: it is never sanitized.
KIT := $(BUILD)/tests/kit
KIT_CC = mkdir -p $(@D) && $(CC) -std=gnu11 -O2 -g -Wall -Wextra
KIT_HEADERS := $(wildcard tests/tools/*.h tests/tools/*/*.h tests/testbed/miopen/*.h) tests/tests.mk
STANDINS := standin standin-twin standin-new standin-noid
CONVS_TREES ?= old new
CONVS := tests/testbed/miopen

test-kit:
	@tests/install-deps kit
	+@$(SUBMAKE) test-tools test-convs

test-tools: $(addprefix $(KIT)/bin/,$(STANDINS) faultfs gate)
test-convs: $(KIT)/bin/convs $(KIT)/bin/convs-late $(KIT)/lib/convs/compile-once \
	$(CONVS_TREES:%=$(KIT)/lib/convs/%.built)

$(KIT)/bin/gate: tests/tools/gate
	install -D $< $@

$(KIT)/bin/faultfs: $(wildcard tests/tools/faultfs/*.c) $(KIT_HEADERS)
	$(KIT_CC) -pthread -o $@ $(filter %.c,$^) $$(pkg-config --cflags --libs fuse3)

STANDIN_HIP := $(KIT)/lib/standin/libstandinhip.so
$(STANDIN_HIP): tests/tools/standin/hip.c $(KIT_HEADERS)
	$(KIT_CC) -shared -fPIC -o $@ $< -Wl,-soname,$(@F)

$(STANDINS:%=$(KIT)/lib/%/libMIOpen.so.1): $(KIT)/lib/%/libMIOpen.so.1: \
		$(filter-out %/main.c %/hip.c,$(wildcard tests/tools/standin/*.c)) $(STANDIN_HIP) $(KIT_HEADERS)
	$(KIT_CC) -shared -fPIC -DSTANDIN_NAME='"$*"' $(if $(filter %-new,$*),-DSTANDIN_ROCM7) -o $@ $(filter %.c %.so,$^) \
		-Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../standin' \
		-Wl,-soname,libMIOpen.so.1,--build-id=$(if $(filter %-noid,$*),none,sha1) -lsqlite3 -lbz2 -lmd -ldl

$(STANDINS:%=$(KIT)/bin/%): $(KIT)/bin/%: tests/tools/standin/main.c $(KIT)/lib/%/libMIOpen.so.1 $(STANDIN_HIP)
	$(KIT_CC) -o $@ -Wl,--no-as-needed $^ -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../lib/$*:$$ORIGIN/../lib/standin'

$(KIT)/bin/convs $(KIT)/bin/convs-late: $(CONVS)/launch
	install -D $< $@

$(KIT)/lib/convs/compile-once: $(CONVS)/compile-once
	install -D $< $@

$(KIT)/lib/convs/%.built: $(wildcard $(CONVS)/*.c) $(CONVS)/build $(KIT_HEADERS) | fetch-miopen-%
	CC='$(CC)' $(CONVS)/build "$$(tests/testbed/fetch miopen-$*)" $(@D)
	touch $@

# Every time, as the download directory may have been cleaned since the kit was built.
fetch-miopen-%:
	@tests/testbed/fetch miopen-$* >/dev/null
