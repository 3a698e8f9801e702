# The shim is loaded beside any C library, so it is linked with none, and it ignores CFLAGS: fortified calls, stack
# guards and sanitizers would all add imports. shim/symbols lists what it may define (D) and use (U), with no version.
NM ?= nm
SHIM_CFLAGS = -std=gnu11 -O2 -Wall -Wextra -Wshadow -D_GNU_SOURCE -U_FORTIFY_SOURCE -Ilib -fPIC -fvisibility=hidden \
	-ffreestanding -fno-stack-protector -fno-strict-aliasing -fno-delete-null-pointer-checks -fasynchronous-unwind-tables
SHIM_LDFLAGS = -shared -nostdlib -s -Wl,-z,relro,-z,now,-z,noexecstack,-z,noseparate-code,-Bsymbolic,--build-id

$(BUILD)/shim.so: $(wildcard shim/*.[ch]) shim/symbols lib/protocol/hello.h
	@mkdir -p $(@D)
	$(CC) $(SHIM_CFLAGS) $(SHIM_LDFLAGS) -o $@.new $(filter %.c,$^)
	@LC_ALL=C $(NM) -D $@.new | awk '$$NF !~ /^(__bss_start|_edata|_end)$$/ { print NF == 2 ? "U" : "D", $$NF }' | \
		LC_ALL=C sort | diff shim/symbols - || { echo "the shim's symbols differ from shim/symbols" >&2; exit 1; }
	@mv $@.new $@

$(BUILD)/lib/node/preload.o: $(BUILD)/shim.so
$(BUILD)/lib/node/preload.o: ALL_CFLAGS += -DBUILD_SHIM='"$(BUILD)/shim.so"'
