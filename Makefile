VERSION := 2.0.0

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share
PLUGINDIR ?= $(LIBDIR)/slurm
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
BUILD ?= build

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
# Older releases of gcc take named initialisers for incomplete when one of them is a compound literal.
WARNINGS = -Wall -Wextra -Wshadow -Wno-missing-field-initializers
ALL_CFLAGS = -std=gnu11 -fPIC $(WARNINGS) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilib -I$(BUILD) \
	$(CPPFLAGS) $(CFLAGS)
LIBS = -lsqlite3 -luuid -lbz2 -lmd -lxxhash -lrt -pthread $(LDLIBS)

LIBRARY := $(BUILD)/libmiopencache.a
LIBRARY_SOURCES := $(sort $(wildcard lib/*/*.c lib/*/*/*.c))
# All that slurmstepd loads. These files need libc alone and never exit.
PLUGIN_SOURCES := spank_miopen.c $(sort $(wildcard plugin/*.c)) $(addprefix lib/, protocol/control.c protocol/environment.c protocol/request.c \
	util/clock.c util/error.c util/process.c util/settings.c util/settings_text.c util/text.c)
HAVE_SLURM := $(shell $(CC) $(CPPFLAGS) $(CFLAGS) -E -include slurm/spank.h -x c /dev/null >/dev/null 2>&1 && echo yes)

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

.PHONY: all command plugin install install-command install-plugin uninstall clean FORCE
all: command $(if $(HAVE_SLURM),plugin)
	$(if $(HAVE_SLURM),,@echo "slurm/spank.h was not found: built the command, not the plugin")
command: $(BUILD)/miopen-cache
plugin: $(BUILD)/spank_miopen.so

# Rewritten only when a value changes, so that `make install PREFIX=...` after `make` builds in the right paths.
$(BUILD)/build_config.h: FORCE
	@mkdir -p $(@D)
	@printf '#define BUILD_%s "%s"\n' VERSION '$(VERSION)' HELPER '$(BINDIR)/miopen-cache' \
		CONFIG '$(SYSCONFDIR)/miopen-cache.conf' PLUGIN '$(PLUGINDIR)/spank_miopen.so' >$@.$$$$; \
		if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

$(BUILD)/%.o: %.c | $(BUILD)/build_config.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -MT '$$(BUILD)/$*.o' -c -o $@ $<

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/miopen-cache: $(BUILD)/miopen_cache.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -pie -o $@ $^ $(LIBS)

$(BUILD)/spank_miopen.so: $(call objects,$(PLUGIN_SOURCES)) plugin/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--version-script=plugin/exports.map -o $@ $(filter %.o,$^)

install: install-command $(if $(HAVE_SLURM),install-plugin)

install-command: command
	install -D -m 755 $(BUILD)/miopen-cache "$(DESTDIR)$(BINDIR)/miopen-cache"
	install -D -m 644 conf/miopen-cache.conf "$(DESTDIR)$(DATADIR)/miopen-cache/miopen-cache.conf"

install-plugin: plugin
	install -D -m 644 $(BUILD)/spank_miopen.so "$(DESTDIR)$(PLUGINDIR)/spank_miopen.so"
	install -d "$(DESTDIR)$(DATADIR)/spank-miopen"
	sed 's|/usr/local/lib/slurm|$(PLUGINDIR)|' conf/plugstack.conf >"$(DESTDIR)$(DATADIR)/spank-miopen/plugstack.conf"
	chmod 644 "$(DESTDIR)$(DATADIR)/spank-miopen/plugstack.conf"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/miopen-cache" "$(DESTDIR)$(PLUGINDIR)/spank_miopen.so"
	rm -rf "$(DESTDIR)$(DATADIR)/miopen-cache" "$(DESTDIR)$(DATADIR)/spank-miopen"

clean:
	rm -rf $(BUILD)

include shim/shim.mk
-include tests/unit/unit.mk tests/tests.mk tests/mutants.mk tests/fuzz/fuzz.mk bench/bench.mk $(wildcard packaging/*.mk)
-include $(wildcard $(BUILD)/*.d $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
