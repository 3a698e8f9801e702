# shellcheck shell=bash
# The way into the cluster in $MC_DIR. Tests take it thousands of times, so it starts as few programs as it can.

CLUSTER_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# Without root there is only one user. It poses as alice, because a slurmd that seems to be root calls setgroups.
AS_ALICE=(unshare --map-user=61001 --map-group=61001)

# Sets $init to the host's pid of the cluster's process 1; fails if the cluster is not up.
find_init() {
	local variables
	{
		read -r init <"$MC_DIR/pid/init" || { read -r init <"$MC_DIR/pid/unshare" && init=$(pgrep -P "$init"); } &&
			mapfile -d '' variables <"/proc/$init/environ"
	} 2>/dev/null && [[ " ${variables[*]} " == *" MC_DIR=$MC_DIR "* ]]
}

refuse_entry() {
	echo "minicluster: $*" >&2
	exit 1
}

# enter_cluster NODE USER SECONDS [NAME=VALUE]... COMMAND...: replaces this shell with the command, which is killed
# after so many seconds unless they are ''.
enter_cluster() {
	local node=$1 user=$2 init holder namespaces flags=() become=()
	find_init || refuse_entry "no cluster is up in $MC_DIR"
	[[ $user =~ ^(alice|bob|carol|root)$ ]] || refuse_entry "no such user: $user"
	namespaces=/proc/$init/ns
	if [[ $node != login ]]; then
		read -r holder <"$MC_DIR/pid/$node" || refuse_entry "no such node: $node"
		namespaces=/proc/$init/root/proc/$holder/ns
	fi
	if ((UID == 0)); then
		become=(setpriv --reuid "$user" --regid "$user" --init-groups)
	else
		[[ $user =~ ^(alice|root)$ ]] || refuse_entry "$user needs a cluster that root has started"
		flags=(--user --preserve-credentials)
		[[ $user == root ]] || become=("${AS_ALICE[@]}")
	fi
	exec -c nsenter -t "$init" "${flags[@]}" --mount="$namespaces/mnt" --uts="$namespaces/uts" --net --ipc --pid \
		"${become[@]}" ${3:+timeout --foreground -s KILL "$3"} env --default-signal -C "$MC_DIR/shared/work" \
		PATH=$CLUSTER_PATH HOME="$MC_DIR/shared/home/$user" USER="$user" LOGNAME="$user" SHELL=/bin/bash \
		SLURM_CONF=/run/mc/etc/slurm.conf "${@:4}"
}
