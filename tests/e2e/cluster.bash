# shellcheck shell=bash disable=SC2154,SC2034,SC2119,SC2120
# One throw-away cluster for each test file, a clean slate for each test, and the ways into the cluster.

# shellcheck source=/dev/null
source "$REPO/tests/testbed/slurm/enter.bash"

minicluster() {
	"$REPO/tests/testbed/slurm/minicluster" "$@" 3>&-
}

# start_cluster [-N NODES] [-c Key=Value]... [-f FILE]...: for setup_file; the options are minicluster's.
start_cluster() {
	"$REPO/tests/testbed/fetch" miopen-{old,new,wheel,third} >/dev/null
	install -d "$DOWNLOADS/clusters"
	install -d -m 1777 "$DOWNLOADS/compiled"
	MC_DIR=$(mktemp -d "$DOWNLOADS/clusters/XXXXXX")
	# These paths hold inside the cluster and outside.
	export MC_DIR SHARED=$MC_DIR/shared
	export WORK=$SHARED/work PROJECT=$SHARED/proj/projA STORE=$SHARED/proj/projA/cache
	export FAULTY=$SHARED/proj/faulty FAULTY_BACKING=$MC_DIR/faults/backing

	local programs=$BATS_FILE_TMPDIR/local
	cp -a "$BUILD/tests/kit" "$programs"
	install "$BUILD/miopen-cache" "$programs/bin"
	install -D "$BUILD/spank_miopen.so" "$programs/lib/slurm/spank_miopen.so"
	ln -s "$OLD" "$programs/lib/convs/default-tree"
	ln -s "$DOWNLOADS/compiled" "$programs/lib/convs/compiled"
	touch "$BATS_FILE_TMPDIR/miopen-cache.conf"
	# slurmd calls job_epilog only if a plugin had one when it started.
	plugin_line >"$BATS_FILE_TMPDIR/plugstack.conf"
	printf '%s\n' -l "$programs" -p "$BATS_FILE_TMPDIR/plugstack.conf" -f "$BATS_FILE_TMPDIR/miopen-cache.conf" \
		${SLURM_ROOT:+-r "$SLURM_ROOT"} "$@" >"$BATS_FILE_TMPDIR/cluster-options"
	boot_cluster
}

# start_machine: the same users, programs and checks on a machine without Slurm, for `miopen-cache run`.
start_machine() {
	start_cluster -N 0
}

boot_cluster() {
	local options
	mapfile -t options <"$BATS_FILE_TMPDIR/cluster-options"
	minicluster up "${options[@]}"
}

stop_cluster() {
	[[ -z ${MC_DIR-} ]] || minicluster down
}

has_slurm() {
	[[ -e $MC_DIR/etc/slurm.conf ]]
}

# slurm_release: such as 2205.
slurm_release() {
	as_user root sinfo -V | grep -oE '[0-9]+\.[0-9]+' | sed -n '1s/\.//p'
}

# need_root: skips the test in a cluster that root did not start, where alice is the only user.
need_root() {
	((UID == 0)) || skip "needs root"
}

# need_own_system: skips the test where the cluster has another release's /usr, without this machine's programs.
need_own_system() {
	[[ -z ${SLURM_ROOT-} ]] || skip "needs this machine's programs"
}

# on_node_as NODE USER [NAME=VALUE]... COMMAND...: runs in $WORK, from a clean environment, outside any job.
on_node_as() (
	trap - DEBUG
	enter_cluster "$1" "$2" "$COMMAND_LIMIT" "${@:3}" 3>&-
)

# as_user USER [NAME=VALUE]... COMMAND...: on the login node.
as_user() {
	on_node_as login "$@"
}

# on_node NODE [NAME=VALUE]... COMMAND...: as root.
on_node() {
	on_node_as "$1" root "${@:2}"
}

# node_tmp NODE: where the test itself sees the /tmp of n1, n2, ... or login.
node_tmp() {
	echo "$MC_DIR/nodes/$1/tmp"
}

# replace_config NAME: from standard input, and in one step, as the last job's epilog may be reading the file.
replace_config() {
	install -m 644 /dev/stdin "$MC_DIR/etc/$1.new" && mv "$MC_DIR/etc/$1"{.new,}
}

# plugin_args [KEY=VALUE]...: the plugin's arguments from the next step on. A key given here replaces the rig's own.
plugin_args() {
	plugin_line "$@" | replace_config plugstack.conf
}

plugin_line() {
	local standard line='required /usr/local/lib/slurm/spank_miopen.so'
	for standard in helper=/usr/local/bin/miopen-cache config=/etc/miopen-cache.conf device=/dev/null; do
		[[ " $*" == *" ${standard%%=*}="* ]] || line+=" $standard"
	done
	echo "$line $*"
}

# add_plugin NAME before|after: tools/NAME.c, at that side of ours. It is built in the cluster, as a plugin must be
# built for the release of Slurm that loads it.
add_plugin() {
	local line="required /run/$1.so"
	need_root
	on_node login cc -shared -fPIC -o "/run/$1.so" -x c - <"$REPO/tests/tools/$1.c"
	case $2 in
	before) printf '%s\n' "$line" "$(plugin_line)" ;;
	after) printf '%s\n' "$(plugin_line)" "$line" ;;
	esac | replace_config plugstack.conf
}

# site_config [LINE]...: /etc/miopen-cache.conf from now on. It has store=$STORE unless a line names the store.
site_config() {
	[[ " $*" == *" store="* ]] || set -- "store=$STORE" "$@"
	printf '%s\n' "$@" | replace_config miopen-cache.conf
}

# restart_slurmd NODE [WRAPPER...]
restart_slurmd() {
	use_up_cluster
	minicluster stop-node "$1"
	minicluster start-node "$@"
	wait_until as_user alice srun -w "$1" true
}

# use_up_cluster: call before changing what begin_test does not restore, such as mounts, programs in /usr/local or
# Slurm's state. The next test then gets a new cluster.
use_up_cluster() {
	touch "$MC_DIR/used-up"
}

# agent_pids [NODE]: the agents, oldest first, without the processes that they forked. Pids are the cluster's own.
agent_pids() {
	local same_node=()
	[[ -z ${1-} ]] || same_node=("$(on_node "$1" readlink /proc/self/ns/uts | tr -dc 0-9)")
	on_node login ps -C miopen-agent --sort start_time -o pid=,ppid=,utsns=,stat= | awk -v node="${same_node[*]}" '
		$4 !~ /^Z/ && (node == "" || $3 == node) { agent[$1]; pid[++n] = $1; parent[n] = $2 }
		END { for (i = 1; i <= n; i++) if (!(parent[i] in agent)) { print pid[i]; found = 1 }; exit !found }'
}

# agent_pid [NODE]: waits for an agent, and prints the oldest.
agent_pid() {
	wait_until agent_pids "$@" && agent_pids "$@" | sed -n 1p
}

# signal NAME PID...: signals processes of the cluster.
signal() {
	on_node login kill -s "$@"
}

# A lock file is named after the MD5 of its database's directory. It is ours unless that directory is still there.
our_lock_files() {
	local tmp=$1 lock known dir
	for lock in "$tmp"/miopen-lockfiles/????????????????????????????????_*; do
		[[ -e $lock ]] || continue
		[[ ${known-} ]] || known=$({ find "$tmp" -type d -printf '/tmp/%P\n' && find "$SHARED" -type d; } |
			while read -r dir; do printf %s "${dir%/}" | md5sum; done)
		[[ $known == *"${lock:${#tmp}+18:32}"* ]] || echo "$lock"
	done
}

# leftovers: prints the product's files and processes, on any node.
leftovers() {
	local tmp
	find "$MC_DIR"/nodes/*/tmp -name 'miopen-cache.*' -prune -print 2>/dev/null || true
	for tmp in "$MC_DIR"/nodes/*/tmp; do
		our_lock_files "$tmp"
	done
	on_node login sh -c 'find /run -maxdepth 1 -name "miopen-cache.*"; pgrep -a "^miopen-"; true' 2>&1
}

is_clean() {
	local left
	left=$(leftovers)
	[[ -z $left ]] || fail "left behind:" "$left"
}

nodes_are_idle() {
	local states
	states=$(as_user root sinfo -hN -o '%N %t %E') || return
	! grep -qv '^[^ ]* idle ' <<<"$states" || fail "$states"
}

begin_test() {
	[[ ! -e $MC_DIR/used-up ]] || { minicluster down && boot_cluster; } || return
	minicluster wipe
	plugin_args
	site_config
	cd "$WORK" || return
}

# Ends what the test left running, and then demands idle, clean nodes.
settle() {
	local gate
	[[ ! -e $MC_DIR/faults ]] || faults none
	for gate in "$WORK"/*.waiting; do
		[[ ! -e $gate ]] || open_gate "${gate%.waiting}"
	done
	if has_slurm; then
		as_user root scancel --partition main && wait_for_jobs && wait_until nodes_are_idle || return
	fi
	wait_until is_clean && unmount_faulty
}

end_test() {
	local settled=yes
	cd / || return
	# After a failure, a second one is not worth a long wait.
	[[ ${BATS_TEST_COMPLETED-}${BATS_TEST_SKIPPED-} ]] || local PATIENCE=$((PATIENCE / 15 + 1))
	(trap - DEBUG && settle) || settled=
	[[ -z $settled || -z ${BATS_TEST_COMPLETED-}${BATS_TEST_SKIPPED-} ]] || return 0
	use_up_cluster
	find "$WORK" -maxdepth 1 -type f -name "*.out" -exec tail -v -n 15 {} +
	! has_slurm || (cd "$MC_DIR/log" && grep -Hvi pmix n*.log | tail -n 20)
	[[ $settled ]]
}
