# shellcheck shell=bash disable=SC2034
# The vocabulary of the end-to-end tests; tests/README.md explains it. A file starts with `load common`, and may
# define any of the four hooks below again.

bats_require_minimum_version 1.5.0

REPO=$(realpath "${BASH_SOURCE[0]%/*}/../..")
BUILD=${BUILD:-$REPO/build}
DOWNLOADS=${DOWNLOADS:-$("$REPO/tests/testbed/fetch")}
export DOWNLOADS
OLD=$DOWNLOADS/miopen-old NEW=$DOWNLOADS/miopen-new WHEEL=$DOWNLOADS/miopen-wheel THIRD=$DOWNLOADS/miopen-third

P=--miopen-cache=persist R=--miopen-cache=readonly S=--miopen-cache=strict

# Seconds after which a wait fails, and after which a command in the cluster is killed.
PATIENCE=${PATIENCE:-60}
COMMAND_LIMIT=${COMMAND_LIMIT:-$((4 * PATIENCE))}

for part in assert notices cluster jobs steps reports stores processes tracing miopen faults images; do
	# shellcheck source=/dev/null
	source "$REPO/tests/e2e/$part.bash"
done

setup_file() {
	start_cluster
}

teardown_file() {
	stop_cluster
}

setup() {
	begin_test
}

teardown() {
	end_test
}
