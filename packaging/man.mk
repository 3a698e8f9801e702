# The man pages, which go-md2man makes from the manual.

MANDIR ?= $(DATADIR)/man
MAN_PAGES := miopen-cache.1 miopen-cache.conf.5 spank-miopen.8
# A user who builds the command on a cluster cannot install a missing tool.
HAVE_MD2MAN := $(shell command -v go-md2man)

.PHONY: man
man: $(addprefix $(BUILD)/man/,$(MAN_PAGES))

$(BUILD)/man/miopen-cache.1: SUMMARY := run programs on warm MIOpen caches, and look after their store
$(BUILD)/man/miopen-cache.1: docs/commands.md
$(BUILD)/man/miopen-cache.conf.5: SUMMARY := settings of spank-miopen and miopen-cache
$(BUILD)/man/miopen-cache.conf.5: docs/settings.md
$(BUILD)/man/spank-miopen.8: SUMMARY := Slurm plugin that gives every process a private, warm MIOpen cache
$(BUILD)/man/spank-miopen.8: docs/user-guide.md docs/admin-guide.md

$(BUILD)/man/%: packaging/make-man
	@mkdir -p $(@D)
	packaging/make-man $* '$(SUMMARY)' $(filter %.md,$^) >$@.new
	@mv $@.new $@

# The pages name the default paths, and are installed with the real ones.
man_dir = "$(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))"
install-man-%: $(BUILD)/man/%
	install -d $(call man_dir,$*)
	sed -e 's|/usr/local/lib/slurm|$(PLUGINDIR)|;t' -e 's|/usr/local/bin|$(BINDIR)|;t' \
		-e 's|/usr/local/share|$(DATADIR)|;t' -e 's|/etc/miopen|$(SYSCONFDIR)/miopen|' $< >$(call man_dir,$*)/$*
	chmod 644 $(call man_dir,$*)/$*

install-command: $(if $(HAVE_MD2MAN),install-man-miopen-cache.1 install-man-miopen-cache.conf.5)
install-plugin: $(if $(HAVE_MD2MAN),install-man-spank-miopen.8)

.PHONY: uninstall-man
uninstall: uninstall-man
uninstall-man:
	rm -f $(foreach page,$(MAN_PAGES),$(call man_dir,$(page))/$(page))
