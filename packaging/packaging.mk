# The source archive and the packages; and bash completion, which `make install` includes.

COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
DIST := $(BUILD)/spank-miopen-$(VERSION).tar.gz

.PHONY: dist deb rpm install-completion uninstall-completion
dist: $(DIST)
	@echo $<
deb rpm: %: $(BUILD)/%/built
	@ls $(BUILD)/$@/*.$@

# Rewritten only when its content changes, so that the packages are not built again for nothing.
$(DIST): FORCE
	@packaging/make-dist $@

# $(call remember,TEXT) likewise rewrites the target only when the text, which the shell expands, has changed.
remember = mkdir -p $(@D) && text="$(1)" && { echo "$$text" | cmp -s - $@ || echo "$$text" >$@; }

# Empty without Slurm's headers. Their times say nothing after an upgrade of Slurm, which needs a new plugin.
$(BUILD)/slurm-release: FORCE
	@$(call remember,$(if $(HAVE_SLURM),$$(CC='$(CC)' CPPFLAGS='$(CPPFLAGS) $(CFLAGS)' packaging/slurm-release)))
$(call objects,$(filter-out lib/%,$(PLUGIN_SOURCES))): $(BUILD)/slurm-release

$(BUILD)/package-options: FORCE
	@$(call remember,$$SLURM_PACKAGE $$SLURM_DEVEL_PACKAGE $$DEB_BUILD_PROFILES $$DEB_BUILD_OPTIONS)

# A package has the distribution's layout, whatever this make was told.
$(BUILD)/deb/built $(BUILD)/rpm/built: $(BUILD)/%/built: $(DIST) $(BUILD)/slurm-release $(BUILD)/package-options
	$(if $(HAVE_SLURM),,@echo "slurm/spank.h was not found: packaging the command, not the plugin")
	@rm -rf $(@D) && mkdir $(@D)
	env $(addprefix -u ,MAKEFLAGS MAKELEVEL BUILD DESTDIR BINDIR DATADIR SYSCONFDIR MANDIR COMPLETIONDIR) \
		packaging/make-$* $(DIST) $(@D) $(VERSION) $$(cat $(BUILD)/slurm-release)
	@touch $@

install-completion:
	install -D -m 644 packaging/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/miopen-cache"

install-command: install-completion

uninstall: uninstall-completion
uninstall-completion:
	rm -f "$(DESTDIR)$(COMPLETIONDIR)/miopen-cache"
