#!/usr/bin/env bats
# What a user, or a neighbour on the node, can do to our files and settings gains nothing.
# shellcheck disable=SC2016,SC2153

load common
load ranks

# $SHARED/outside holds alice's own files, which the helper could read, write and remove if it were misled.
make_outside() {
	OUTSIDE=$SHARED/outside
	install -d -m 777 "$OUTSIDE"
	as_user alice sh -c 'cd "$1" && mkdir dir && for name in file dir/settings dir/kept dir/hello "dir/$2" \
		"dir/$2-wal" "dir/$2-journal"; do echo precious >"$name"; done' sh "$OUTSIDE" "$(kernel_file)"
	find "$OUTSIDE" -type f -exec touch -a -d 2001-01-01 {} +
}

assert_outside_is_untouched() {
	assert_equal "$(find "$OUTSIDE" -type f -newerat 2001-01-02)" ''
	assert_equal "$(find "$OUTSIDE" -mindepth 1 | wc -l)" 8
	assert_equal "$(find "$OUTSIDE" -type f -exec cat {} + | grep -cx precious)" 7
}

# ./replace KIND DEPTH swaps all that lies at that depth of the run directory.
write_replace() {
	cat >replace <<-END
		#!/bin/sh
		find "\$MIOPEN_CACHE_RUN" -mindepth "\$2" -maxdepth "\$2" | while read -r path; do
			target=$OUTSIDE/file
			[ ! -d "\$path" ] || target=$OUTSIDE/dir
			rm -rf "\$path"
			case \$1 in
			link) ln -s \$target "\$path" ;;
			fifo) mkfifo "\$path" ;;
			sparse) truncate -s 1T "\$path" ;;
			esac
		done
	END
	chmod 755 replace
}

# replace_everything COMMAND: for each kind and depth, a step runs COMMAND and the replacing under a live MIOpen.
replace_everything() {
	local kind depth
	make_outside
	write_replace
	learn 0 2
	for kind in link fifo sparse; do
		for depth in 0 1 2 3 4; do
			step -w n1 "$P" sh -c "standin --wait-after end$kind$depth 0 3 &
				until [ -e end$kind$depth.waiting ]; do sleep 0.05; done
				$1 && ./replace $kind $depth 2>/dev/null; touch end$kind$depth; wait"
			refute_output 'did not report in time'
			refute_output 'did not answer in time'
		done
	done
	wait_for_jobs
	wait_until is_clean
	assert_outside_is_untouched
	assert_stored 0 2
}

remove_kept_entries() {
	wait_for_jobs
	wait_until not on_node login pgrep '^miopen-'
	rm -rf "$(node_tmp n1)"/miopen-cache.*
}

@test "links, FIFOs and huge sparse files in the run directory do not mislead the agent" {
	replace_everything true
}

@test "nor do they mislead the helper that finishes for a dead agent" {
	replace_everything "$KILL_AGENT"
}

@test "a link in place of a directory inside a cache is not followed by a delivery" {
	make_outside
	start_ranks "$P" standin standin
	ask 0 0 1
	ask 1 0 1
	stop_agent
	for name in tmp cache; do
		rm -r "$(home_of 0)/${name:?}"
		ln -s "$OUTSIDE/dir" "$(home_of 0)/$name"
	done
	signal CONT "$AGENT"
	ask 1 1 1
	end_ranks
	wait_for_jobs
	assert_outside_is_untouched
}

@test "a run directory that its user has closed, or filled with a deep tree, still goes" {
	capture -0 as_user alice srun -w n1 "$P" sh -c 'cd $MIOPEN_CACHE_RUN && mkdir -p caches/0/$(seq -s / 300) &&
		chmod 0 caches/0/1 caches work outbox .'
}

@test "another user's directories under our names are neither used nor removed" {
	need_root
	make_outside
	submit alice -w n1 --hold "$P" --wrap 'srun standin 0 2'
	prefix=miopen-cache.$(as_user alice id -u).$JOB
	on_node_as n1 carol sh -c 'cd /tmp && mkdir -m 777 $1 $1.batch $1.0.0123456789abcdef $1.sysdb &&
		echo hers >$1.0.0123456789abcdef/settings && ln -s $2 $1.batch.0123456789abcdef' sh "$prefix" "$OUTSIDE/dir"
	before=$(find "$(node_tmp n1)/$prefix"* -printf '%p %u %m %s\n')
	as_user alice scontrol release "$JOB"
	await_job
	assert_said 'saved 2 kernels'
	wait_for_jobs
	assert_equal "$(find "$(node_tmp n1)/$prefix"* -printf '%p %u %m %s\n')" "$before"
	assert_outside_is_untouched
	rm -r "$(node_tmp n1)"/miopen-cache.*
}

@test "other users cannot enter a run directory, and its own user cannot borrow the agent" {
	need_root
	background step as_user alice srun -w n1 "$P" gate end
	wait_at_gate end
	assert_equal "$(stat -c %a "$(run_dir)")" 700
	agent=$(agent_pid n1)
	capture ! on_node_as n1 alice ls "/proc/$agent/fd"
	capture ! on_node_as n1 alice timeout 5 strace -p "$agent"
	assert_output 'not permitted'
	capture -0 on_node n1 cat "/proc/$agent/status" "/proc/$agent/limits"
	assert_lines 1 "^Uid:(\s+$(as_user alice id -u)){4}\$"
	assert_lines 1 '^NoNewPrivs:\s+1$'
	assert_lines 2 '^Cap(Prm|Eff):\s+0+$'
	assert_lines 3 '^Max (cpu time|address space|processes) +[0-9]+ +[0-9]+ '
}

@test "a name that leaves the store is refused, also past the client's check" {
	capture ! as_user alice srun "$P,name=../x" true
	assert_output 'name'
	capture -0 as_user alice salloc env MIOPEN_CACHE_OPTIONS=persist,name=../../x srun standin 0 1
	assert_said 'name.*runs without the cache'
	assert_equal "$(ls -A "$PROJECT")" ''
}

@test "a store with a world-writable part is neither read nor written" {
	learn 0 2
	segment=$(segments "$(kernel_file)")
	for part in "$STORE" "$STORE/v1/default" "${segment%/*}" "$segment"; do
		chmod o+w "$part"
		before=$(segments "$(kernel_file)")
		capture -0 as_user alice srun -w n1 "$R" standin 0 3
		assert_counts cached=0
		assert_said 'refusing .*world-writable'
		chmod o-w "$part"
	done
	chmod o+w "$STORE"
	before=$(fingerprint "$STORE")
	capture -0 as_user alice srun -w n1 "$P" standin 0 3
	assert_equal "$(fingerprint "$STORE")" "$before"
	remove_kept_entries
}

@test "a store that another user made first under a sticky directory is refused" {
	need_root
	install -d -m 1777 "$SHARED/scratch"
	site_config "store=$SHARED/scratch/cache"
	capture -0 as_user carol srun "$P" standin 0 2
	chmod -R go+rX "$SHARED/scratch/cache"
	capture -0 as_user alice srun "$R" standin 0 2
	assert_cold
	assert_said 'belongs to another user'
}

@test "a store that the user may not enter stays closed, whatever account they claim" {
	need_root
	learn 0 2
	before=$(fingerprint "$STORE")
	site_config "store=$SHARED/proj/%a/cache"
	capture -0 as_user carol srun -w n1 -A projA "$P" standin 0 3
	assert_cold
	assert_said 'Permission denied'
	assert_equal "$(fingerprint "$STORE")" "$before"
	remove_kept_entries
}

@test "LD_PRELOAD and the rest of the job's environment do not reach the helper" {
	background step as_user alice srun -w n1 "$P" \
		--export="ALL,LD_PRELOAD=$(library_of standin-twin),LD_DEBUG=libs,LD_DEBUG_OUTPUT=$WORK/debug" gate end
	wait_at_gate end
	capture -0 on_node n1 cat "/proc/$(gate_pids end)/maps"
	assert_output standin-twin
	agent=$(agent_pid n1)
	capture -0 on_node n1 cat "/proc/$agent/maps"
	refute_output standin-twin
	assert_equal "$(on_node n1 cat "/proc/$agent/environ" | wc -c)" 0
}

@test "users cannot set site keys, by option or by variable" {
	for key in default=persist device=/dev/null account_suffix=x "local=$WORK" deadline=20 max_stage=1T max_store=1T \
		helper=/bin/true "config=$WORK/mine"; do
		capture ! as_user alice srun "$P,$key" true
		assert_output "only the site can set ${key%%=*}"
	done
	printf '#!/bin/sh\ntouch %s/ran\n' "$WORK" >helper
	chmod 755 helper
	for variable in MIOPEN_CACHE_OPTIONS SLURM_SPANK__SLURM_SPANK_OPTION_miopen_miopen_cache; do
		capture -0 as_user alice srun --export="ALL,$variable=helper=$WORK/helper" standin 0 1
		assert_said 'only the site can set helper.*runs without the cache'
	done
	refute test -e ran
}

@test "users cannot set site keys through the run directory" {
	site_config max_store=1K
	background step as_user alice srun -w n1 "$P,checkpoint=0" standin --wait-after end 0 3
	wait_at_gate end
	signal KILL "$(agent_pid n1)"
	printf '%s\0' max_store=1T "local=$WORK" uid=0 name=chosen >>"$(run_dir)/settings"
	open_gate end
	await step
	assert_said 'would pass max_store'
	refute has_segments "$(kernel_file)"
}

@test "a helper or a configuration that the user can write is not used" {
	need_root
	printf '#!/bin/sh\ntouch %s/ran\n' "$WORK" >helper
	chmod 777 helper
	plugin_args "helper=$WORK/helper"
	capture -0 as_user alice srun "$P" true
	assert_said 'users can write the helper'
	as_user alice sh -c 'echo default=persist >mine'
	plugin_args "config=$WORK/mine"
	capture -0 as_user alice srun "$P" true
	assert_said 'users can write the configuration'
	refute test -e ran
}
