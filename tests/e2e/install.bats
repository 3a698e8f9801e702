#!/usr/bin/env bats
# From a package, and from a clone, to a warm job. The plugin gets no arguments: it must find what was installed.
# shellcheck disable=SC2154
# bats file_tags=slow

load common
load packages

boot_cluster() {
	boot_cluster_for_dpkg
}

@test "the debs change no job until the plugin is enabled, then warm the second one, and leave with a purge" {
	need_root
	[[ -z ${SLURM_ROOT-} ]] || skip "the packages are for this machine's Slurm"
	build_packages deb
	cp "$BUILD"/deb/{miopen-cache,spank-miopen}_*.deb "$WORK"
	remove_rigs_product
	on_node login mkdir -p /etc/slurm/plugstack.conf.d
	echo 'include /etc/slurm/plugstack.conf.d/*.conf' | replace_config plugstack.conf

	cluster_dpkg --install ./*.deb
	assert_not_enabled

	on_node login ln -s /usr/share/spank-miopen/plugstack.conf /etc/slurm/plugstack.conf.d/miopen.conf
	on_node login sed -i "s|^#store = .*|store = $STORE|" /etc/miopen-cache.conf
	restart_slurmd n1
	restart_slurmd n2
	assert_doctor_finds "/usr/lib/$(cc -print-multiarch)/slurm/spank_miopen.so"
	assert_works_with "$STORE"

	# Installing again keeps the site's settings.
	cluster_dpkg --install ./*.deb
	capture -0 as_user bob srun "$R" convs 0 1
	assert_warm

	wait_until is_clean
	# The link that enabled the plugin is left dangling, which must harm no job.
	cluster_dpkg --purge spank-miopen miopen-cache
	assert_not_enabled
	capture -0 on_node login find /usr/bin /usr/share /usr/lib /etc -maxdepth 3 \
		-name 'miopen-cache*' -o -name 'spank?miopen*'
	assert_equal "$output" ""
}

@test "make install from a clone warms the second job, also once the clone is gone" {
	[[ -e $REPO/.git ]] || skip "needs a git checkout"
	git clone -q --depth 1 "file://$REPO" clone
	remove_rigs_product

	COMMAND_LIMIT=900 on_node login make -s -j2 -C clone install
	rm -rf clone
	assert_not_enabled

	on_node login cat /usr/local/share/spank-miopen/plugstack.conf >>"$MC_DIR/etc/plugstack.conf"
	restart_slurmd n1
	restart_slurmd n2
	assert_doctor_finds /usr/local/lib/slurm/spank_miopen.so
	assert_works_with "$SHARED/home/alice/.cache/miopen-cache"
}
