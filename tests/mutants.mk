# Proves the tests of the invariants; see docs/reliability.md.

.PHONY: test-mutants
test-mutants:
	@tests/install-deps test
	+@$(SUBMAKE) all test-kit
	@$(RIG_ENV) tests/mutants $(MUTANTS)
