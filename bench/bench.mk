# make bench [ONLY=ROW,...] [REPEATS=N]; docs/performance.md explains it.

.PHONY: bench bench-docs bench-programs
BENCH_RESULT := $(BUILD)/bench.json
BENCH_REPORT = python3 -B bench/report.py

bench:
	@tests/install-deps test
	+@$(SUBMAKE) all test-kit bench-programs
	@$(RIG_ENV) bench/run $(BENCH_RESULT) $(if $(ONLY),--only $(ONLY)) $(if $(REPEATS),--repeats $(REPEATS))
	$(if $(ONLY)$(REPEATS),,@$(BENCH_REPORT) $(BENCH_RESULT) docs)

# Publishes the last result of each row, as after a run of single rows.
bench-docs:
	@$(BENCH_REPORT) $(BENCH_RESULT) docs

bench-programs: $(addprefix $(BUILD)/bench/bin/,time-hello time-command peak-memory)

$(BUILD)/bench/bin/%: bench/tools/%.c
	$(KIT_CC) -o $@ $<

$(BUILD)/bench/bin/time-hello: bench/tools/time-hello.c $(KIT)/lib/standin/libMIOpen.so.1
	$(KIT_CC) -o $@ -Wl,--no-as-needed $^ -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../lib/standin'
