#!/usr/bin/env bats
# Release 1.0.0, built from the history, beside this tree: on one store, and on a cluster that is being upgraded.
# shellcheck disable=SC2154

load ../common
load ../packages

RELEASE_1=b5aea63

boot_cluster() {
	boot_cluster_for_dpkg
}

setup_file() {
	git -C "$REPO" cat-file -e $RELEASE_1 2>/dev/null || skip "needs the history"
	export PREVIOUS=$BUILD/release-1
	if [[ ! -e $PREVIOUS ]]; then
		git clone -q "$REPO" "$PREVIOUS"
		git -C "$PREVIOUS" checkout -q $RELEASE_1
	fi
	make_in "$PREVIOUS" command deb >/dev/null
	start_cluster
}

# with_release_1 ARGUMENT...: alice runs that release's command on n1.
with_release_1() {
	[[ -e $WORK/release-1 ]] || install "$PREVIOUS/build/miopen-cache" "$WORK/release-1"
	capture -0 on_node_as n1 alice "$WORK/release-1" "$@"
}

@test "a store that 1.0.0 wrote opens whole, and warms a job with kernels, find records and tunings" {
	with_release_1 run -- convs 0 2
	assert_counts compiled=2
	with_release_1 run -- standin --tune Solver:1,2 0 5
	with_release_1 status --json --entries
	local before=$output

	capture -0 as_user alice miopen-cache status --json --entries
	assert_equal "$(jq -c '[.entries[] | [.build, .file, .key, .generation]] | sort' <<<"$output")" \
		"$(jq -c '[.entries[] | [.build, .file, .key, .generation]] | sort' <<<"$before")"
	step "$R" convs 0 2
	assert_warm
	step "$R" standin 0 5
	assert_counts compiled=0 found=5 tuned=5
}

@test "1.0.0 uses and maintains a store that this release has used, and loses nothing of it" {
	step "$P" convs 0 2
	step "$P" standin --tune Solver:1,2 0 5
	step "$P" env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin 10 5
	step "$P" env MIOPEN_DEBUG_CONV_DIRECT=0 standin 20 5
	wait_until is_clean
	capture -0 as_user alice miopen-cache stats --json
	local counts=$output

	with_release_1 run -- convs 0 2
	assert_warm
	# Kernels that were compiled with other options are not for it.
	with_release_1 run -- standin 10 5
	assert_counts compiled=5
	with_release_1 verify --repair
	with_release_1 gc
	wait_until is_clean

	capture -0 as_user alice miopen-cache stats --json
	assert_equal "$(jq .total <<<"$output")" "$(jq .total <<<"$counts")"
	assert store_is_sound alice "$STORE"
	step "$R" standin 0 5
	assert_counts compiled=0 found=5 tuned=5
	step "$R" env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin 10 5
	assert_counts compiled=0 found=5
	step "$R" env MIOPEN_DEBUG_CONV_DIRECT=0 standin 20 5
	assert_counts compiled=0 found=5
}

# upgrade_during_a_job COMMAND...: 1.0.0 is installed. The job learns before the command, and after it both in its
# script, which 1.0.0 still serves, and in a new step.
upgrade_during_a_job() {
	on_node login cat /usr/share/spank-miopen/plugstack.conf | replace_config plugstack.conf
	on_node login sed -i "s|^#store = .*|store = $STORE|" /etc/miopen-cache.conf
	restart_slurmd n1
	restart_slurmd n2
	submit alice -w n1 "$P" --wrap 'convs 0 1 && gate upgrade && convs 1 1 && srun convs 2 1'
	wait_at_gate upgrade

	"$@"
	restart_slurmd n1
	restart_slurmd n2
	open_gate upgrade
	await_job
	assert_equal "$JOB_STATE" COMPLETED
	assert_lines 3 'failed=0 compiled=[1-9]'
	assert_lines 2 'miopen-cache: .*; saved [12] kernel'
	refute_output error

	capture -0 on_node login miopen-cache --version
	assert_output "$(product_version)"
	capture -0 as_user bob srun -w n2 "$R" convs 0 3
	assert_warm
	assert_said "$(loaded 3)"
}

dpkg_at_once() {
	on_node login dpkg --no-triggers --install "$@"
}

@test "the debs replace those of 1.0.0 while a job runs" {
	need_root
	build_packages deb
	remove_rigs_product
	mkdir old new
	cp "$PREVIOUS"/build/deb/{miopen-cache,spank-miopen}_*.deb old
	cp "$BUILD"/deb/{miopen-cache,spank-miopen}_*.deb new
	cluster_dpkg --install old/*.deb
	upgrade_during_a_job dpkg_at_once --force-confold new/*.deb
	wait_until is_clean
	cluster_dpkg --purge spank-miopen miopen-cache
}

# Debian's rpm knows of no installed library.
cluster_rpm() {
	on_node login rpm --dbpath "$WORK/rpmdb" --nodeps "$@"
}

@test "the rpms replace those of 1.0.0 while a job runs" {
	need_root
	build_packages rpm
	make_in "$PREVIOUS" rpm
	remove_rigs_product
	assert_equal "$(on_node login findmnt -no SOURCE -T /usr | tail -n 1)" scratch-system
	mkdir old new
	cp "$PREVIOUS"/build/rpm/{miopen-cache,spank-miopen}-[0-9]*.rpm old
	cp "$BUILD"/rpm/{miopen-cache,spank-miopen}-[0-9]*.rpm new
	cluster_rpm --install old/*.rpm
	upgrade_during_a_job cluster_rpm --upgrade new/*.rpm
	wait_until is_clean
	cluster_rpm --erase spank-miopen miopen-cache
}
