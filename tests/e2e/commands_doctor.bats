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

# examine ARGUMENT...: runs `cache ARGUMENT...`, whose program waits at the gate "seen" until doctor has looked at it.
examine() {
	background doctor cache "$@"
	wait_at_gate seen
	# shellcheck disable=SC2016 # the cluster's shell expands it
	wait_until on_node login sh -c 'ls -l "/proc/$(pgrep -ox miopen-cache)/fd" | grep -q "user:"'
	open_gate seen
	await doctor
}

@test "doctor finds no fault on a sound site, and leaves nothing behind" {
	run -0 cache doctor
	assert_output "fits Slurm $(slurm_release | sed 's/../&./')"
	assert_output "Found no fault."
	assert [ ! -e "$STORE" ]
	save standin 0 1
	run -0 as_user alice srun "$P" miopen-cache doctor --config /etc/miopen-cache.conf
	assert_output "Found no fault."
}

@test "doctor checks the configuration and the plugin's line" {
	site_config "max_stoer = 1G"
	run -1 cache doctor --json
	assert_finding fault config max_stoer
	site_config
	plugin_args helper=/absent "store=$PROJECT/other"
	run -1 cache doctor --json
	assert_finding fault plugin "helper /absent"
	assert_finding warning plugin "jobs get store=$PROJECT/other"
	plugin_args

	mkdir -m 755 bin etc etc/plugstack.d
	printf '#!/bin/sh\necho slurm 19.05.8\n' | install -m 755 /dev/stdin bin/sinfo
	run -1 cache PATH="$WORK/bin:/usr/local/bin:/usr/bin" doctor --json
	assert_finding fault plugin "but 19.05 is installed"

	install -m 644 /dev/null etc/slurm.conf
	echo 'include plugstack.d/*.conf # all' | install -m 644 /dev/stdin etc/plugstack.conf
	run -0 cache SLURM_CONF="$WORK/etc/slurm.conf" doctor --json
	assert_finding warning plugin "does not enable the plugin"
	echo 'optional /absent/spank_miopen.so' | install -m 644 /dev/stdin etc/plugstack.d/a.conf
	run -1 cache SLURM_CONF="$WORK/etc/slurm.conf" doctor --json
	assert_finding fault plugin "cannot read the plugin /absent/spank_miopen.so"
}

@test "doctor checks the store's permissions and size, and seeds" {
	need_root
	local segment
	save standin 0 1
	segment=$(segments_of .ukdb)
	run -1 cache doctor --json --max-store 100 --seed "$PROJECT/absent"
	assert_finding fault store "are not evicted"
	assert_finding fault seed "does not exist"
	WHO=carol run -1 cache doctor --json
	assert_finding fault store "Permission denied"
	chmod 600 "$segment"
	run -0 cache doctor --json
	assert_finding warning store "$segment is not open to all of group"
	WHO=bob run -1 cache doctor --json
	assert_finding fault store "you cannot read $segment"
	chmod 646 "$segment"
	run -1 cache doctor --json
	assert_finding fault store "world-writable"
	run -1 cache doctor --json --store /usr/store
	assert_finding fault store "cannot create /usr/store"
}

@test "a hanging store does not hang doctor, and the other checks are made" {
	mount_faulty
	site_config "store=$FAULTY/cache" deadline=2
	faults hang
	run -1 cache doctor --json
	assert_finding fault store "did not answer within 2 seconds"
	assert_finding ok leases ""
}

@test "doctor checks local space, leases and lock directories" {
	run -1 cache TMPDIR=/absent doctor --json --local /absent
	assert_finding fault local /absent
	assert_finding fault locks /absent
	run -1 as_user alice nolease miopen-cache doctor --json --max-stage 1M
	assert_finding fault leases "run cold"
	assert_finding warning local "may take 1M"
	mkdir -m 755 tmp tmp/miopen-lockfiles
	chmod 1777 tmp
	chmod 555 tmp/miopen-lockfiles
	run -0 cache TMPDIR="$WORK/tmp" doctor --json
	assert_finding warning locks "cannot write $WORK/tmp/miopen-lockfiles"
}

@test "doctor checks MIOpen's variables" {
	run -1 cache MIOPEN_DISABLE_CACHE=1 MIOPEN_CUSTOM_CACHE_PATH=/x MIOPEN_USER_DB_PATH=/y doctor --json
	assert_finding fault variables MIOPEN_DISABLE_CACHE
	assert_finding warning variables "did you mean MIOPEN_CUSTOM_CACHE_DIR?"
	assert_finding warning variables 'MIOPEN_USER_DB_PATH is set to "/y"'
}

@test "doctor tells which libMIOpen a program loads, and saves nothing" {
	examine MIOPEN_TEST_ROOT="$WHEEL" doctor -- convs --wait-before seen 0 1
	assert_counts compiled=1
	assert_lines 1 "it loads .*/torch/lib/libMIOpen.so, which is build [0-9a-f]+ \(MIOpen $(version_of "$OLD")\)"
	assert_output "with the cache's variables as they were given"
	assert [ ! -e "$STORE" ]
}

@test "doctor tells what a script does to the variables, and explains the real library's errors" {
	mkdir -m 777 mine
	head -c 8192 /dev/urandom | install -m 666 /dev/stdin "mine/$(kernel_file)"
	examine doctor -- env MIOPEN_{CUSTOM_CACHE_DIR,USER_DB_PATH}="$WORK/mine" convs --wait-before seen 0 1
	assert_lines 1 "^fault +program +MIOpen starts with MIOPEN_CUSTOM_CACHE_DIR=$WORK/mine"
	assert_lines 1 "^fault +program +env exited with status"
	assert_lines 1 "^fault +log +a database is damaged.*file is not a database"

	run -1 --separate-stderr cache doctor --json -- sh -c 'echo noise; exit 3'
	assert_finding fault program "sh exited with status 3"
	assert_finding warning program "no process was seen to load libMIOpen"
}

@test "doctor explains a log, and says what is not the cache's fault" {
	cat >job.log <<-'END'
		MIOpen(HIP): Warning [SQLiteBase] Missing system database file: gfx1201_32.kdb Performance may degrade.
		error: invalid target ID 'gfx1201'; format is a processor name followed by an optional list of features
		MIOpen Error: Timeout while waiting for Database: /home/alice/.cache/miopen/gfx90a6e.ukdb
	END
	chmod 644 job.log
	run -1 cache doctor --log job.log --json
	assert_json '[.findings[] | [.level, .unrelated]]' '[["note",true],["fault",true],["fault",false]]'
	run -1 cache doctor --log job.log
	assert_output "does not know the GPU (line 2"
	assert_lines 2 "not the cache's fault"
	run -0 cache doctor --log /etc/passwd
	run -1 cache doctor --log absent
	assert_output "cannot read absent"
}
