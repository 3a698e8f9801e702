# shellcheck shell=bash disable=SC2154,SC2034
# A project directory on a file system that fails on demand. The test itself sees its files in $FAULTY_BACKING.

# mount_faulty: makes $FAULTY, which is like $PROJECT, on every node. It starts without faults.
mount_faulty() {
	need_root
	[[ -c /dev/fuse ]] || skip "needs FUSE"
	mkdir -m 755 "$MC_DIR/faults" "$FAULTY" "$FAULTY_BACKING"
	chown --reference "$PROJECT" "$FAULTY_BACKING"
	chmod --reference "$PROJECT" "$FAULTY_BACKING"
	faults none
	on_node login faultfs "$FAULTY_BACKING" "$FAULTY" "$MC_DIR/faults/control" "${FAULTY_LIFETIME:-$COMMAND_LIMIT}" \
		"$MC_DIR/faults/log"
}

# faults none|hang|readonly|full|quota|eio|estale|latency=MS|nolocks|nolinks|stalelists...: from now on.
faults() {
	local word
	for word; do
		[[ $word =~ ^(none|hang|readonly|full|quota|eio|estale|latency=[0-9.]+|nolocks|nolinks|stalelists)$ ]] ||
			fail "unknown fault: $word" || return
	done
	echo "$*" >"$MC_DIR/faults/next"
	mv "$MC_DIR/faults/next" "$MC_DIR/faults/control"
}

# faulty_operations: "OPERATION PATH" for each one since forget_faulty_operations, also for those that hang.
faulty_operations() {
	cat "$MC_DIR/faults/log"
}

forget_faulty_operations() {
	: >"$MC_DIR/faults/log"
}

unmount_faulty() {
	[[ -e $MC_DIR/faults ]] || return 0
	on_node login sh -c "! grep -qF ' $FAULTY ' /proc/mounts || umount --lazy --no-canonicalize '$FAULTY'" &&
		rm -rf "$MC_DIR/faults"
}

# use_faulty_store [LINE]...: the site's store is on faultfs from now on. The test sees it in $BACKED.
use_faulty_store() {
	mount_faulty
	BACKED=$FAULTY_BACKING/cache
	site_config "store=$FAULTY/cache" "$@"
}
