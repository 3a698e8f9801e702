# Each tests/unit/test_NAME.c is one cmocka program; the files in support/ serve them all.
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT := $(BUILD)/tests/unit/support.a
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

$(UNIT_SUPPORT): $(call objects,$(wildcard tests/unit/support/*.c))
	@rm -f $@
	$(AR) qcs $@ $^

$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka -ldl

.PHONY: unit unit-programs unit-sanitized
unit-programs: $(UNIT_PROGRAMS)

unit: unit-programs
	@status=0; for program in $(UNIT_PROGRAMS); do $$program || status=1; done; exit $$status

unit-sanitized:
	$(MAKE) unit BUILD=$(BUILD)/sanitized CFLAGS="-O1 -g1 $(SANITIZERS)"
