# shellcheck shell=bash
# strace on a running process of the cluster.

is_traced() {
	on_node login grep -q '^TracerPid:.[1-9]' "/proc/$1/status"
}

# trace PID STRACE-OPTION...: follows that process and its new children into $WORK/trace, until end_trace.
trace() {
	need_root
	# shellcheck disable=SC2016 # expanded by the inner shell
	background tracer on_node n1 sh -c 'echo $$ >tracer.pid; exec strace -f -y -o trace "$@"' sh -p "$@"
	# strace says "attached" only once it has all threads.
	wait_until is_traced "$1" && wait_until grep -q attached "$WORK/tracer.out"
}

end_trace() {
	[[ -e $WORK/tracer.status ]] || signal TERM "$(<"$WORK/tracer.pid")" || true
	wait_until test -s "$WORK/tracer.status"
}
