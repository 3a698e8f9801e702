#!/usr/bin/env bats
# Another plugin puts the task into a container, as pyxis does: in its task_init, and before or after ours.
# shellcheck disable=SC2016,SC2034,SC2030,SC2031

load common
load bystanders

# The image borrows the node's programs.
IN_IMAGE=(--container-image="$WORK/image" --container-mounts=/usr:/usr)
WITH_TMP=(--container-image="$WORK/image" '--container-mounts=/usr:/usr,/tmp:/tmp')

add_pyxis() {
	add_plugin pyxis "$1"
	as_user alice sh -c 'mkdir -p image/usr image/proc image/dev image/tmp image/etc && ln -s usr/bin usr/lib usr/lib64 image'
}

without_our_directory() {
	unnoticed inside "${IN_IMAGE[@]}" sh -c 'test ! -e /var && /bin/echo inside'
	VARIABLES=(PYXIS_CONTAINER_IMAGE="$WORK/image" PYXIS_CONTAINER_MOUNTS=/usr:/usr)
	unnoticed inside sh -c 'test ! -e /var && /bin/echo inside'
	VARIABLES=()
	unnoticed inside --container-image="$WORK/image" --container-mounts="/usr:/usr,$WORK:/tmp" /bin/echo inside
	capture -0 as_user alice srun "$P" "${IN_IMAGE[@]}" standin 0 1
	assert_cold
	refute_output ld.so
}

with_our_directory() {
	unnoticed inside "${WITH_TMP[@]}" sh -c 'test ! -e /var && /bin/echo inside'
	capture -0 as_user alice srun "${WITH_TMP[@]}" standin 0 1
	assert_cold
	capture -0 as_user alice srun "${WITH_TMP[@]}" standin 0 1
	assert_warm
}

@test "pyxis before us: a container without /tmp hears nothing, and MIOpen works in it" {
	add_pyxis before
	without_our_directory
}

@test "pyxis after us: a container without /tmp hears nothing, and MIOpen works in it" {
	add_pyxis after
	without_our_directory
}

@test "pyxis before us: a container with /tmp is saved and warm" {
	add_pyxis before
	with_our_directory
}

@test "pyxis after us: a container with /tmp is saved and warm" {
	add_pyxis after
	with_our_directory
}

@test "pyxis before us: an image's own LD_PRELOAD is kept, and the program is warm" {
	add_pyxis before
	echo LD_PRELOAD=libm.so.6 >image/etc/environment
	as_user alice srun standin 0 1
	capture -0 as_user alice srun "${WITH_TMP[@]}" sh -c 'grep -q "/libm\.so" /proc/$$/maps && standin 0 1'
	assert_warm
}
