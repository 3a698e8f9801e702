# shellcheck shell=bash disable=SC2154
# For the tests of installing. Load it after common.

# make_in DIR ARGUMENT...: as typed in a shell, and not as a child of the make that runs the tests.
make_in() {
	env -u MAKEFLAGS -u MAKELEVEL -u BUILD make -s -j2 -C "$@" 3>&-
}

# build_packages deb|rpm: leaves them in $BUILD/deb or $BUILD/rpm, for all test files until a source changes.
build_packages() {
	(flock 9 && make_in "$REPO" BUILD="$BUILD" "$1") 9>"$BUILD/packages.lock"
}

product_version() {
	"$BUILD/miopen-cache" --version | cut -d ' ' -f 2
}

# Called as the rig's boot_cluster, this gives the cluster a /usr and a package database that dpkg may change.
boot_cluster_for_dpkg() {
	local options scratch=()
	mapfile -t options <"$BATS_FILE_TMPDIR/cluster-options"
	((UID != 0)) || scratch=("$REPO/tests/tools/scratch-system" "$BATS_FILE_TMPDIR")
	"${scratch[@]}" "$REPO/tests/testbed/slurm/minicluster" up "${options[@]}" 3>&-
}

# cluster_dpkg ARGUMENT...: refuses to run where it would change this machine. Triggers would only index man pages.
cluster_dpkg() {
	local dir
	for dir in /usr /var/lib/dpkg; do
		assert_equal "$(on_node login findmnt -no SOURCE -T $dir | tail -n 1)" scratch-system || return
	done
	# An epilog that is still to come would meet a half-installed plugin.
	wait_for_jobs && on_node login dpkg --no-triggers "$@"
}

# Takes away the product and the configuration that the rig puts into every cluster, and empties plugstack.conf.
remove_rigs_product() {
	use_up_cluster
	on_node login rm /usr/local/bin/miopen-cache /usr/local/lib/slurm/spank_miopen.so /etc/miopen-cache.conf
	replace_config plugstack.conf </dev/null
}

# assert_not_enabled: the option is unknown, and a job gets nothing from us.
assert_not_enabled() {
	capture ! as_user alice srun "$P" true
	assert_output "unrecognized option"
	capture -0 as_user alice srun env
	refute_output MIOPEN
	refute_output miopen-cache:
	wait_for_jobs
}

# assert_doctor_finds PLUGIN
assert_doctor_finds() {
	capture -0 as_user alice miopen-cache doctor
	assert_output "$1"
}

# assert_works_with STORE: the main job, with the installed product.
assert_works_with() {
	STORE=$1 cold_then_warm "$OLD" srun "$P" convs 0 1
}

# known_commands and known_flags COMMAND: as --help lists them.
known_commands() {
	"$BUILD/miopen-cache" --help | awk '/^$/ { on = 0 } on { print $1 } /^Commands:/ { on = 1 }'
}

known_flags() {
	"$BUILD/miopen-cache" "$1" --help | awk '/^  --/ { print $1 }'
}
