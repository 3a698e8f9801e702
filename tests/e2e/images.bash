# shellcheck shell=bash disable=SC2154
# Apptainer, Podman and their images, for tests/e2e/full. Call these in setup_file, after start_cluster; each prints a path.

# need_apptainer: puts `apptainer`, and the programs with which it mounts images, in the cluster's PATH. Prints nothing.
need_apptainer() {
	local prefix bin
	prefix=$("$REPO/tests/testbed/fetch" conda-apptainer) || return
	for bin in "$MC_DIR/local/bin" "$BATS_FILE_TMPDIR/local/bin"; do
		ln -sf "$prefix"/bin/{apptainer,squashfuse,squashfuse_ll,fuse-overlayfs} "$bin"
	done
}

# An image holds the kit's convs, so it is kept under a name that changes with that.
image_path() {
	echo "$DOWNLOADS/images/built-${1##*/}-$(fingerprint "$BUILD/tests/kit/lib/convs" | cut -c 1-8)$(
		md5sum <"$BUILD/tests/kit/bin/convs" | cut -c 1-4)$2"
}

# make_once PATH FUNCTION ARGUMENT: FUNCTION makes the path that is its second argument.
make_once() {
	install -d "${1%/*}"
	(
		umask 022
		flock 9
		[[ -e $1 ]] || { rm -rf "$1.new" && "$2" "$3" "$1.new" && mv "$1.new" "$1"; }
	) >&2 9>"$1.lock" && echo "$1"
}

# build_image_dir TREE DIR [DEFINITION-LINE]...: Apptainer builds all but /usr, which is linked to save a copy.
build_image_dir() {
	local prefix
	prefix=$("$REPO/tests/testbed/fetch" conda-apptainer) || return
	printf '%s\n' 'Bootstrap: scratch' "${@:3}" >"$BATS_FILE_TMPDIR/image.def"
	(
		umask 022
		"$prefix/bin/apptainer" --silent build --sandbox "$2" "$BATS_FILE_TMPDIR/image.def" &&
			chmod 755 "$2" && cp -al "$1"/{usr,.suite} "$2" && cd "$2" &&
			ln -s usr/bin usr/lib usr/lib64 . &&
			mkdir -p data sw usr/local/{bin,lib} &&
			touch etc/passwd etc/group &&
			cp "$BUILD"/tests/kit/bin/{convs,convs-late,gate} usr/local/bin &&
			cp -a "$BUILD/tests/kit/lib/convs" usr/local/lib &&
			chmod -R a+rX usr/local &&
			ln -s ../../../.. usr/local/lib/convs/default-tree
	)
}

build_sif() {
	local prefix dir
	prefix=$("$REPO/tests/testbed/fetch" conda-apptainer) && dir=$(image_dir "$1") &&
		"$prefix/bin/apptainer" --silent build --mksquashfs-args '-comp lz4' "$2" "$dir"
}

build_squashfs() {
	local dir=$BATS_FILE_TMPDIR/squashfs
	install -D -m 644 "$(library_of "$1")" "$dir/lib/libMIOpen.so.1" &&
		mksquashfs "$dir" "$2" -quiet -no-progress -comp lz4 -all-root
}

# image_dir TREE and image_sif TREE: an image with that MIOpen, convs, sh and coreutils.
image_dir() {
	make_once "$(image_path "$1" '')" build_image_dir "$1"
}

image_sif() {
	make_once "$(image_path "$1" .sif)" build_sif "$1"
}

# library_squashfs TREE: holds lib/libMIOpen.so.1 alone. In an image of $OLD, the one of $THIRD is used with
#     apptainer exec -B FILE:/sw:image-src=/ --env MIOPEN_TEST_LIBDIR=/sw/lib IMAGE convs 0 1
library_squashfs() {
	make_once "$DOWNLOADS/images/$(build_id_of "$1").sqsh" build_squashfs "$1"
}

# image_with TREE DEFINITION-LINE...: a directory image with sections such as %environment. It goes with the cluster.
image_with() {
	local dir
	dir=$(mktemp -u "$MC_DIR/image-XXXXXX")
	build_image_dir "$1" "$dir" "${@:2}" >&2 && echo "$dir"
}

# need_podman: puts `podman` in the cluster's PATH, for a user without subordinate ids, cgroups or a network.
need_podman() {
	local prefix bin
	prefix=$("$REPO/tests/testbed/fetch" podman) || return
	for bin in "$MC_DIR/local/bin" "$BATS_FILE_TMPDIR/local/bin"; do
		sed "s|@PREFIX@|$prefix|" "$REPO/tests/testbed/podman" | install /dev/stdin "$bin/podman"
	done
}
