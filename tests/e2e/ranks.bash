# shellcheck shell=bash disable=SC2154,SC2034,SC2016
# Programs that keep running in one step on n1, and convolve when the test tells them to.

# start_ranks SRUN-OPTION COMMAND...: a task for each shell command, such as 'convs' or 'env NOGPU_CUS=104 standin'.
# A rank says hello when it is first asked. Sets $RANKS.
start_ranks() {
	local rank
	RANKS=$(($# - 1))
	for ((rank = 0; rank < RANKS; rank++)); do
		rm -f "$WORK/rank$rank".*
		mkfifo -m 666 "$WORK/rank$rank.in"
		echo "echo \$\$ >rank$rank.pid; exec ${*:rank+2:1} - >rank$rank.out" >"$WORK/rank$rank.sh"
	done
	background ranks as_user alice srun -w n1 -n "$RANKS" "$1" \
		sh -c 'sed -u /end/Q <>"rank$SLURM_PROCID.in" | sh "rank$SLURM_PROCID.sh"'
	for ((rank = 0; rank < RANKS; rank++)); do
		wait_until test -e "$WORK/rank$rank.out" || return
	done
}

# tell RANK LINE: opened for reading too, so that a rank that has died cannot hold the test up.
tell() {
	echo "$2" 1<>"$WORK/rank$1.in"
}

has_answered() {
	(($(grep -c '^shapes=' "$WORK/rank$1.out") >= $2)) || fail "$(<"$WORK/ranks.out")"
}

# ask RANK FIRST COUNT [NAME=VALUE]...: it convolves these shapes, and none fails. Sets $output, and checks its counts.
ask() {
	local before
	before=$(wc -l <"$WORK/rank$1.out")
	set -- "$(grep -c '^shapes=' "$WORK/rank$1.out")" "$@"
	tell "$2" "$3 $4"
	wait_until has_answered "$2" $(($1 + 1)) || return
	output=$(tail -n +$((before + 1)) "$WORK/rank$2.out")
	assert_counts "${@:5}"
}

# end_rank RANK
end_rank() {
	tell "$1" end
	wait_until not on_node login test -e "/proc/$(<"$WORK/rank$1.pid")"
}

# end_ranks: the step must succeed. Sets $output to what it said.
end_ranks() {
	local rank
	for ((rank = 0; rank < RANKS; rank++)); do
		tell "$rank" end
	done
	await ranks && { ((status == 0)) || fail "the step ended with $status:" "$output"; }
}

# home_of RANK: its process's directory, as the test sees it.
home_of() {
	local homes=("$(run_dir)/processes/$(<"$WORK/rank$1.pid")"-*)
	echo "${homes[-1]}"
}

# records_of RANK [SUFFIX]: the number of lines in its find files, or in those of that suffix.
records_of() {
	find "$(home_of "$1")/cache" -name "*.${2:-ufdb.txt}" -exec cat {} + | wc -l
}

# has_records RANK COUNT [SUFFIX]
has_records() {
	assert_equal "$(records_of "$1" "${3-}")" "$2"
}

# target_of RANK: `shared` if it reads the node's .kdb as the system's, else `private`.
target_of() {
	[[ $(find "$(home_of "$1")/system" -lname '/tmp/*/work/stock/*.kdb') ]] && echo shared || echo private
}

# start_pair SRUN-OPTION COMMAND: on an empty store, two ranks that have used shape 0. The first started before the
# node had a .kdb, so it has the private target, and the second the shared one.
start_pair() {
	start_ranks "$1" "$2" "$2" "${@:3}" && ask 0 0 1 cached=0 && wait_until has_stock && ask 1 0 1 compiled=0 &&
		assert_equal "$(target_of 0) $(target_of 1)" 'private shared'
}

# has_stock: the node's stock has a find record, and so its kernels.
has_stock() {
	compgen -G "$(run_dir)/work/stock/*/file.*.ufdb.txt/[0-9]*"
}

# on_its_node PATH: as n1 sees a path below its /tmp.
on_its_node() {
	echo "/tmp${1#"$(node_tmp n1)"}"
}

# moment_of records|kernels RANK: the file that a round writes half-way through such a delivery to that rank: while it
# holds MIOpen's lock, or inside a transaction.
moment_of() {
	case $1.$(target_of "$2") in
	records.*) on_its_node "$(home_of "$2")/copying" ;;
	kernels.private) on_its_node "$(home_of "$2")/cache/$(kernel_file)-wal" ;;
	kernels.shared) echo "$(readlink "$(home_of "$2")/system/$(kernel_file | sed s/ukdb/kdb/)")-wal" ;;
	esac
}

# signal_rounds_at SIGNAL records|kernels RANK: until end_trace, each round gets the signal at that moment.
signal_rounds_at() {
	local write=1
	# After the log's header and a frame's.
	[[ $2 == records ]] || write=3
	trace "$(agent_pid n1)" -P "$(moment_of "$2" "$3")" -e trace=pwrite64 -e "inject=pwrite64:signal=$1:when=$write"
}

# trace_shows COUNT TEXT: at least so many lines of the trace have it.
trace_shows() {
	(($(grep -c -- "$2" "$WORK/trace") >= $1))
}

# stop_agent: and waits until its round has ended too. Sets $AGENT.
stop_agent() {
	AGENT=$(agent_pid n1) && signal STOP "$AGENT" && wait_until not pids_of miopen-work
}

# kill_inside_fill SYSCALL NUMBER RANK FIRST COUNT: asks a rank for the first time, and kills rounds at that call, at
# least once. Sets $output.
kill_inside_fill() {
	# A reflink would make a whole copy in one call.
	trace "$(agent_pid n1)" -e "trace=ioctl,$1" -e inject=ioctl:error=EOPNOTSUPP -e "inject=$1:error=EIO:signal=KILL:when=$2"
	tell "$3" "$4 $5"
	wait_until trace_shows 1 'killed by SIGKILL' && end_trace && wait_until has_answered "$3" 1 || return
	output=$(<"$WORK/rank$3.out")
}

# system_with_kernels: prints a variable that gives MIOpen a system directory with a .kdb, and so the private target.
system_with_kernels() {
	install -D -m 644 /dev/null "$WORK/system/$(kernel_file | sed s/ukdb/kdb/)" &&
		sqlite3 "$WORK"/system/*.kdb 'CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name, kernel_args,
			kernel_blob, kernel_hash, uncompressed_size)' &&
		echo "MIOPEN_SYSTEM_DB_PATH=$WORK/system"
}
