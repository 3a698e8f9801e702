load common
load commands

setup_file() {
	start_cluster -N 1
}

# assert_finding LEVEL CHECK TEXT: in the JSON in $output, and with a remedy unless all is well.
assert_finding() {
	jq -e --arg level "$1" --arg check "$2" --arg text "$3" 'any(.findings[]; .level == $level and .check == $check and
		(.text | contains($text)) and (.remedy != null or $level == "ok"))' <<<"$output" >/dev/null ||
		fail "no finding \"$*\" in:" "$output"
}

@test "doctor finds no fault on a sound site, and leaves nothing behind" {
	capture -0 cache doctor
	assert_output "fits Slurm $(slurm_release | sed 's/../&./')"
	assert_output "Found no fault."
	assert [ ! -e "$STORE" ]
	save standin 0 1
	capture -0 as_user alice srun "$P" miopen-cache doctor --config /etc/miopen-cache.conf
	assert_output "Found no fault."
}

@test "doctor checks the configuration and the plugin's line" {
	site_config "max_stoer = 1G"
	capture -1 cache doctor --json
	assert_finding fault config max_stoer
	site_config
	plugin_args helper=/absent "store=$PROJECT/other"
	capture -1 cache doctor --json
	assert_finding fault plugin "helper /absent"
	assert_finding warning plugin "jobs get store=$PROJECT/other"
	plugin_args

	mkdir -m 755 bin etc etc/plugstack.d
	printf '#!/bin/sh\necho slurm 19.05.8\n' | install -m 755 /dev/stdin bin/sinfo
	capture -1 cache PATH="$WORK/bin:/usr/local/bin:/usr/bin" doctor --json
	assert_finding fault plugin "but 19.05 is installed"

	install -m 644 /dev/null etc/slurm.conf
	echo 'include plugstack.d/*.conf # all' | install -m 644 /dev/stdin etc/plugstack.conf
	capture -0 cache SLURM_CONF="$WORK/etc/slurm.conf" doctor --json
	assert_finding warning plugin "does not enable the plugin"
	echo 'optional /absent/spank_miopen.so' | install -m 644 /dev/stdin etc/plugstack.d/a.conf
	capture -1 cache SLURM_CONF="$WORK/etc/slurm.conf" doctor --json
	assert_finding fault plugin "cannot read the plugin /absent/spank_miopen.so"
}

@test "doctor checks the store's permissions and size, and seeds" {
	need_root
	local segment
	save standin 0 1
	segment=$(segments '*.ukdb')
	capture -1 cache doctor --json --max-store 100 --seed "$PROJECT/absent"
	assert_finding fault store "are not evicted"
	assert_finding fault seed "does not exist"
	WHO=carol capture -1 cache doctor --json
	assert_finding fault store "Permission denied"
	chmod 600 "$segment"
	capture -0 cache doctor --json
	assert_finding warning store "$segment is not open to all of group"
	WHO=bob capture -1 cache doctor --json
	assert_finding fault store "you cannot read $segment"
	chmod 646 "$segment"
	capture -1 cache doctor --json
	assert_finding fault store "world-writable"
	capture -1 cache doctor --json --store /usr/store
	assert_finding fault store "cannot create /usr/store"
}

@test "a hanging store does not hang doctor, and the other checks are made" {
	mount_faulty
	site_config "store=$FAULTY/cache" deadline=2
	faults hang
	capture -1 cache doctor --json
	assert_finding fault store "did not answer within 2 seconds"
	assert_finding ok shim ""
}

# assert_no_finding CHECK
assert_no_finding() {
	assert_json "[.findings[] | select(.check == \"$1\" and .level != \"ok\") | .text]" '[]'
}

@test "doctor checks local space, and lock directories only where the shim is off" {
	capture -1 cache TMPDIR=/absent doctor --json --local /absent
	assert_finding fault local /absent
	assert_no_finding locks
	capture -1 cache TMPDIR=/absent doctor --json --shim off
	assert_finding fault locks /absent
	assert_finding warning shim "the shim is off"
	capture -0 cache doctor --json --max-stage 1M
	assert_finding warning local "may take 1M"
	mkdir -m 755 tmp tmp/miopen-lockfiles
	chmod 1777 tmp
	chmod 555 tmp/miopen-lockfiles
	capture -0 cache TMPDIR="$WORK/tmp" doctor --json --shim off
	assert_finding warning locks "cannot write $WORK/tmp/miopen-lockfiles"
}

@test "doctor finds a local directory from which the shim cannot be loaded" {
	mkdir -m 1777 'two words'
	capture -1 cache doctor --json --local "$WORK/two words"
	assert_finding fault shim "has a space"
	assert_equal "$(ls -A 'two words')" ''
}

@test "doctor says whether the system's databases are visible" {
	mkdir -p rocm/lib rocm/share/miopen/db empty
	cp "$(library_file standin)" rocm/lib/libMIOpen.so.1
	find_line theirs 1 >rocm/share/miopen/db/gfx90a6e.HIP.fdb.txt
	chmod -R a+rX rocm empty
	capture -0 cache doctor --json --library rocm/lib/libMIOpen.so.1
	assert_finding ok system "$WORK/rocm/share/miopen/db"
	capture -0 cache MIOPEN_SYSTEM_DB_PATH="$WORK/empty" doctor --json --library rocm/lib/libMIOpen.so.1
	assert_finding warning system "names $WORK/empty, which has no find database"
	capture -0 cache MIOPEN_SYSTEM_DB_PATH=/absent doctor --json
	assert_finding warning system /absent

	capture -0 --separate-stderr cache doctor --json -- env MIOPEN_SYSTEM_DB_PATH="$WORK/rocm/share/miopen/db" standin 0 1
	assert_finding ok system "$WORK/rocm/share/miopen/db"
	capture -0 --separate-stderr cache doctor --json -- standin 0 1
	assert_finding note system "no system find database"
}

@test "doctor finds tunings that could be imported, and a seed that should be" {
	capture -0 cache doctor --json
	assert_no_finding tunings
	as_user alice standin --tune A:1 0 1
	plain mine standin --tune A:1 0 1
	chmod o-w mine
	capture -1 cache MIOPEN_USER_DB_PATH="$WORK/mine" doctor --json --seed mine
	assert_finding note tunings "$SHARED/home/alice/.config/miopen has 1 perf database"
	assert_finding note tunings "$WORK/mine has 1 perf database"
	assert_finding fault seed "$WORK/mine is no store"
}

@test "doctor checks MIOpen's variables, and warns of a named directory only where it would stand" {
	plain mine standin 0 1
	capture -0 cache MIOPEN_CUSTOM_CACHE_DIR="$WORK/mine" doctor --json
	assert_no_finding variables
	site_config default=persist
	capture -0 cache MIOPEN_CUSTOM_CACHE_DIR=/tmp doctor --json
	assert_no_finding variables
	capture -0 cache MIOPEN_DISABLE_CACHE=1 MIOPEN_CUSTOM_CACHE_PATH=/x MIOPEN_CUSTOM_CACHE_DIR="$WORK/mine" \
		MIOPEN_DEBUG_CONV_GEMM=0 doctor --json
	assert_finding warning variables MIOPEN_DISABLE_CACHE
	assert_finding warning variables "did you mean MIOPEN_CUSTOM_CACHE_DIR?"
	assert_finding warning variables "MIOPEN_CUSTOM_CACHE_DIR is set to \"$WORK/mine\""
	assert_finding note context MIOPEN_DEBUG_CONV_GEMM=0
	capture -1 cache MIOPEN_DISABLE_CACHE=1 doctor --json --shim off
	assert_finding fault variables MIOPEN_DISABLE_CACHE
}

@test "doctor tells which libMIOpen a program loads, and saves nothing" {
	capture -0 cache MIOPEN_TEST_ROOT="$WHEEL" doctor -- convs 0 1
	assert_counts compiled=1
	assert_lines 1 "it loads .*/torch/lib/libMIOpen.so, which is build [0-9a-f]+ \(MIOpen $(version_of "$OLD")\)"
	assert_output "Found no fault."
	assert [ ! -e "$STORE" ]
}

@test "doctor tells each build and context of a script's processes once" {
	capture -0 cache doctor -- sh -ec 'standin 0 1; standin 0 1; standin-new 0 1
		MIOPEN_DEBUG_CONV_DIRECT=0 standin 0 1; MIOPEN_DEBUG_CONV_DIRECT=0 standin-new 0 1
		HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin 0 1'
	assert_lines 2 '^ok +program +it loads'
	assert_lines 2 '^note +context'
	assert_lines 1 'new find records will serve only programs that also have MIOPEN_DEBUG_CONV_DIRECT=0$'
	assert_lines 1 'kept apart for programs that start with HIPRTC_COMPILE_OPTIONS_APPEND=-O1$'
}

@test "doctor tells of a directory that a script names, and of a program without the shim" {
	plain mine standin 0 1
	capture -0 --separate-stderr cache doctor --json --report quiet -- env MIOPEN_CUSTOM_CACHE_DIR="$WORK/mine" standin 0 1
	assert_finding note log "overrode your MIOPEN_CUSTOM_CACHE_DIR"

	capture -0 --separate-stderr cache doctor --json --shim off -- standin 0 1
	assert_finding warning log "without the shim"
	assert_no_finding program
	capture -0 --separate-stderr cache doctor --json --library "$(library_of standin)" -- true
	assert_finding warning program "no process was seen to use MIOpen"
	refute_output "it loads"
}

@test "doctor explains the real library's errors, and gives a program that failed early no advice" {
	mkdir -m 777 mine
	head -c 8192 /dev/urandom | install -m 666 /dev/stdin "mine/$(kernel_file)"
	capture -1 cache doctor --shim off -- env MIOPEN_{CUSTOM_CACHE_DIR,USER_DB_PATH}="$WORK/mine" convs 0 1
	assert_lines 1 "^fault +program +env exited with status"
	assert_lines 1 "^fault +log +a database is damaged.*file is not a database"

	capture -1 --separate-stderr cache doctor --json -- sh -c 'echo noise; exit 3'
	assert_json '[.findings[] | select(.check == "program") | .text]' '["sh exited with status 3"]'
}

@test "doctor explains a log, and says what is not the cache's fault" {
	cat >job.log <<-'END'
		MIOpen(HIP): Warning [SQLiteBase] Missing system database file: gfx1201_32.kdb Performance may degrade.
		error: invalid target ID 'gfx1201'; format is a processor name followed by an optional list of features
		MIOpen Error: Timeout while waiting for Database: /home/alice/.cache/miopen/gfx90a6e.ukdb
	END
	chmod 644 job.log
	capture -1 cache doctor --log job.log --json
	assert_json '[.findings[] | [.level, .unrelated]]' '[["note",true],["fault",true],["fault",false]]'
	capture -1 cache doctor --log job.log
	assert_output "does not know the GPU (line 2"
	assert_lines 2 "not the cache's fault"
	capture -0 cache doctor --log /etc/passwd
	capture -1 cache doctor --log absent
	assert_output "cannot read absent"
}
