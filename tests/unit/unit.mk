# Each tests/unit/test_NAME.c is one cmocka program; the files in support/ serve them all.
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT := $(BUILD)/tests/unit/support.a
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

$(UNIT_SUPPORT): $(call objects,$(wildcard tests/unit/support/*.c))
	@rm -f $@
	$(AR) qcs $@ $^

$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka -ldl

UNIT_RUNS := $(UNIT_PROGRAMS:%=%.run)
.PHONY: unit unit-programs unit-sanitized $(UNIT_RUNS)
unit-programs: $(UNIT_PROGRAMS)

unit: $(filter-out $(UNIT_SKIP:%=$(BUILD)/tests/unit/test_%.run),$(UNIT_RUNS))
$(UNIT_RUNS): %.run: %
	@$<

unit-sanitized:
	$(MAKE) unit BUILD=$(BUILD)/sanitized CFLAGS="-O1 -g1 $(SANITIZERS)"
