# The unit test of many processes on one store, on a file system with no locks, no hard links and cached listings.

bats_require_minimum_version 1.5.0

setup() {
	((UID == 0)) || skip "needs root"
	[[ -c /dev/fuse ]] || skip "needs FUSE"
	BUILD=${BUILD:-$(realpath "$BATS_TEST_DIRNAME/../../build")}
	cd "$BATS_TEST_TMPDIR" || return
	mkdir backing mount
	echo nolocks nolinks stalelists >control
}

# passes PATTERN: the file system and its server end with their namespaces.
passes() {
	# shellcheck disable=SC2016 # the inner shell's
	run -0 unshare --mount --pid --fork --kill-child sh -ec '
		"$1/tests/kit/bin/faultfs" "$PWD/backing" "$PWD/mount" "$PWD/control" 240
		"$1/tests/unit/test_store_crowd" "$PWD/mount" 1200 "$2"' - "$BUILD" "$1" 3>&-
	[[ $output == *"PASSED  ] 1 test"* ]]
}

@test "64 writers, 4 compactors and 8 readers lose nothing on a weak file system" {
	passes 'writers_compactors_and_readers_*'
}

@test "1,000 writers of the same entries leave one segment on a weak file system" {
	passes 'a_thousand_writers_*'
}
