# shellcheck shell=bash disable=SC2154
# Other people's programs on the real MIOpen. They do not count for us, so tests go by MIOpen's own log.

# need_client NAME OLD-PROGRAM NEW-PROGRAM: for setup_file. NAME then runs as convs does, on $MIOPEN_TEST_ROOT.
need_client() {
	local prefix
	for prefix in "$MC_DIR/local" "$BATS_FILE_TMPDIR/local"; do
		ln -s convs "$prefix/bin/$1"
		ln -s "$2" "$prefix/lib/convs/$(<"$OLD/.suite")/$1"
		ln -s "$3" "$prefix/lib/convs/$(<"$NEW/.suite")/$1"
	done
}

# client_step TREE [NAME=VALUE]... srun ARGUMENT...: alice's step, which must succeed. Sets $output.
client_step() {
	capture -0 as_user alice MIOPEN_TEST_ROOT="$1" MIOPEN_LOG_LEVEL=6 "${@:2}"
	output=$(sed -E 's/^MIOpen.*\] (.*(Saving|loaded) binary for):.*/\1/; /^MIOpen(\(HIP\))?: /d' <<<"$output")
}

# assert_kernels COMPILED LOADED: MIOpen logged so many of each.
assert_kernels() {
	assert_lines "$1" '^Saving binary for$' && assert_lines "$2" '^Successfully loaded binary for$'
}
