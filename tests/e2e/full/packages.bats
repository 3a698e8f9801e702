#!/usr/bin/env bats
# What the packages, the source archive and `make install` hold. install.bats runs jobs from them.
# shellcheck disable=SC2154

load ../common
load ../packages

# One build from the source archive, with a compiler and flags of its own, serves several tests.
setup_file() {
	start_machine
	export ARCHIVE SOURCE=$BATS_FILE_TMPDIR/source STAGE="$BATS_FILE_TMPDIR/a stage" CC_LOG=$BATS_FILE_TMPDIR/cc.log
	ARCHIVE=$(make_in "$REPO" BUILD="$BATS_FILE_TMPDIR" dist)
	mkdir "$SOURCE"
	tar -xf "$ARCHIVE" -C "$SOURCE" --strip-components 1
	printf '%s\n' '#!/bin/sh' "echo \"\$*\" >>'$CC_LOG'" 'exec cc "$@"' >"$BATS_FILE_TMPDIR/logging-cc"
	chmod +x "$BATS_FILE_TMPDIR/logging-cc"
	(umask 077 && make_source install DESTDIR="$STAGE")
}

make_source() {
	make_in "$SOURCE" PREFIX=/opt/mc CC="$BATS_FILE_TMPDIR/logging-cc" CFLAGS='-O0 -DOUR_CFLAGS' \
		LDFLAGS=-Wl,-rpath,/our/ldflags "$@"
}

# The release of this machine's Slurm, by another way than the packages learn it.
installed_release() {
	slurmd -V | grep -oE '[0-9]+\.[0-9]+' | head -n 1
}

# plugin_version_of PLUGIN: the number that Slurm compares with its own. A constant's address is its offset in the file.
plugin_version_of() {
	od -An -tx4 -N4 -j "0x$(nm -D "$1" | awk '$3 == "plugin_version" { print $1 }')" "$1" | sed 's/^ *0*//'
}

# Hides Slurm's headers in the cluster, and unpacks the archive in alice's home as `source`.
unpack_without_slurm() {
	use_up_cluster
	on_node login mount -t tmpfs tmpfs /usr/include/slurm
	install -m 644 "$ARCHIVE" source.tar.gz
	as_user alice sh -ec 'mkdir ~/source && tar -xf source.tar.gz -C ~/source --strip-components 1'
}

# deb_accepts PACKAGE VERSION: the plugin's dependencies on Slurm are met where only that is installed.
deb_accepts() {
	local on_slurm
	on_slurm=$(dpkg-deb -f "$BUILD"/deb/spank-miopen_*.deb Depends | tr , '\n' | grep slurm | paste -sd ,)
	printf '%s\n' "Package: $1" 'Status: install ok installed' "Architecture: $(dpkg --print-architecture)" \
		"Version: $2" >status
	dpkg-checkbuilddeps --admindir=. -I -d "$on_slurm" "$REPO/packaging/debian/control"
}

rpm_query() {
	rpm --dbpath "$BATS_TEST_TMPDIR" -qp "${@:2}" "$BUILD/rpm/$1"-[0-9]*.rpm
}

# completions WORD...: what bash offers for the last word of `miopen-cache WORD...`, sorted, on one line.
completions() {
	# shellcheck disable=SC2016 # expanded by the inner shell
	PATH=$STAGE/opt/mc/bin:$PATH XDG_DATA_DIRS=$STAGE/opt/mc/share bash -c '
		source /usr/share/bash-completion/bash_completion
		_completion_loader miopen-cache
		COMP_WORDS=(miopen-cache "$@") COMP_CWORD=$# COMP_LINE="miopen-cache $*"
		COMP_LINE=${COMP_LINE/ = /=}
		COMP_POINT=${#COMP_LINE}
		[[ $(complete -p miopen-cache) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" miopen-cache 2>/dev/null
		printf "%s\n" "${COMPREPLY[@]}" | sort -u | paste -sd " "' bash "$@"
}

@test "make install puts all under DESTDIR and PREFIX, readable whatever the umask, and uninstall removes it" {
	capture -0 find "$STAGE" -type f -printf '%P %m\n'
	assert_equal "$(LC_ALL=C sort <<<"$output")" "$(printf 'opt/mc/%s\n' 'bin/miopen-cache 755' \
		'lib/slurm/spank_miopen.so 644' share/{bash-completion/completions/miopen-cache,\
man/man1/miopen-cache.1,man/man5/miopen-cache.conf.5,man/man8/spank-miopen.8,miopen-cache/miopen-cache.conf,\
spank-miopen/plugstack.conf}' 644')"
	assert_equal "$(find "$STAGE/opt" -type d ! -perm 755)" ""

	cp -a "$STAGE" copy
	make_source uninstall DESTDIR="$PWD/copy"
	assert_equal "$(find copy -type f)" ""
}

@test "the installed programs, pages and plugstack line name PREFIX, and neither DESTDIR nor the default" {
	cd "$STAGE/opt/mc"
	assert grep -qx 'optional /opt/mc/lib/slurm/spank_miopen.so' share/spank-miopen/plugstack.conf
	assert grep -qF /opt/mc/bin/miopen-cache lib/slurm/spank_miopen.so
	assert grep -qF /opt/mc/bin/miopen share/man/man5/miopen-cache.conf.5
	assert grep -qF /opt/mc/etc/miopen share/man/man5/miopen-cache.conf.5
	capture -0 bin/miopen-cache run --help
	assert_output /opt/mc/etc/miopen-cache.conf
	refute grep -rlF "$STAGE" .
	refute grep -rlF /usr/local lib share
	# doctor rightly looks for Slurm's own files in /usr/local.
	refute grep -lE '/usr/local/[[:alnum:]/_]*miopen' bin/miopen-cache
}

@test "the build uses CC and CFLAGS for every file, and LDFLAGS for both programs" {
	local program
	assert_equal "$(grep -c -- '-DOUR_CFLAGS .* -c ' "$CC_LOG")" "$(find "$SOURCE/build" -name '*.o' | wc -l)"
	for program in bin/miopen-cache lib/slurm/spank_miopen.so; do
		capture -0 readelf -d "$STAGE/opt/mc/$program"
		assert_output /our/ldflags
	done
}

@test "make builds the plugin again after an upgrade of Slurm, whose headers are no newer than the build" {
	mkdir include
	cp -a /usr/include/slurm include
	cp -a "$SOURCE/build" build
	sed -i -E 's/(define SLURM_VERSION_NUMBER) .*/\1 0x630b00/' include/slurm/*.h
	touch -d yesterday include/slurm/*.h

	make_source BUILD="$PWD/build" CC=cc CPPFLAGS="-isystem $PWD/include" plugin
	assert_equal "$(plugin_version_of build/spank_miopen.so)" 630b00
}

@test "the plugin links only libc and exports only SPANK's symbols" {
	local plugin
	build_packages deb
	dpkg-deb -x "$BUILD"/deb/spank-miopen_*.deb deb
	for plugin in "$STAGE/opt/mc/lib/slurm/spank_miopen.so" deb/usr/lib/*/slurm/spank_miopen.so; do
		assert_equal "$(objdump -p "$plugin" | awk '$1 == "NEEDED" { print $2 }')" libc.so.6
		capture -0 nm -D --defined-only --format=just-symbols "$plugin"
		assert_lines 1 '^slurm_spank_task_init$'
		assert_equal "$(grep -vxE 'slurm_spank_.*|plugin_(name|type|version)|spank_plugin_version' <<<"$output")" ""
	done
}

@test "the source archive holds what git tracks, and makes the same archive again without git" {
	[[ -e $REPO/.git ]] || skip "needs a git checkout"
	assert_equal "$(tar -tf "$ARCHIVE" | sort)" \
		"$({ git -C "$REPO" ls-files && echo MANIFEST; } | sed "s|^|spank-miopen-$(product_version)/|" | sort)"
	assert cmp "$ARCHIVE" "$SOURCE/$(make_in "$SOURCE" dist)"
}

@test "a user with neither root nor Slurm's headers installs the command at home, and a second run is warm" {
	local home=$SHARED/home/alice
	unpack_without_slurm
	on_node login rm /usr/local/bin/miopen-cache

	capture -0 as_user alice make -s -j2 -C "$home/source" install PREFIX="$home/.local" CFLAGS=-O0
	assert_equal "$(find "$home/.local" -name '*spank*')" ""
	as_user alice rm -r "$home/source"

	capture -0 as_user alice "$home/.local/bin/miopen-cache" run -- convs 0 2
	assert_cold
	assert_output "to $home/.cache/miopen-cache"
	capture -0 as_user alice "$home/.local/bin/miopen-cache" run -- convs 0 2
	assert_warm
	capture -0 as_user alice MANPATH="$home/.local/share/man" man miopen-cache
	assert_output SYNOPSIS
}

@test "without Slurm's headers a user's make deb packages the command alone, and says so" {
	local source=$SHARED/home/alice/source
	unpack_without_slurm

	capture -0 as_user alice DEB_BUILD_OPTIONS='noopt noautodbgsym' DEB_BUILD_PROFILES=nopython make -s -C "$source" deb
	assert_output "packaging the command, not the plugin"
	assert_equal "$(find "$source/build/deb" -name '*.deb' -exec dpkg-deb -f {} Package \;)" miopen-cache
}

@test "the debs are clean under lintian" {
	build_packages deb
	capture -0 lintian --allow-root --fail-on error,warning "$BUILD"/deb/*.changes
}

@test "the plugin's deb accepts only the Slurm release that it was built for, and the command's needs none" {
	local release package
	release=$(installed_release)
	build_packages deb

	for package in slurm-wlm-basic-plugins slurm-smd; do
		assert deb_accepts $package "$release.0-1"
		assert deb_accepts $package "$release.99-1"
		refute deb_accepts $package "$((${release%.*} + 1)).02.0-1"
		refute deb_accepts $package "$((${release%.*} - 1)).11.9-1"
	done
	assert_equal "$(dpkg-deb -f "$BUILD"/deb/spank-miopen_*.deb Version)" "$(product_version)+slurm$release"
	capture -0 dpkg-deb -f "$BUILD"/deb/miopen-cache_*.deb Depends Recommends
	assert_output libsqlite3
	refute_output slurm
}

@test "no deb has a file in Slurm's configuration, and only Python's has maintainer scripts" {
	local deb
	build_packages deb
	for deb in "$BUILD"/deb/{miopen-cache,spank-miopen}_*.deb; do
		capture -0 dpkg-deb -c "$deb"
		refute_output /etc/slurm
		dpkg-deb -e "$deb" control
	done
	assert_equal "$(echo control/*)" "control/conffiles control/control control/md5sums"
}

@test "the Python deb holds the module and its pytest plugin" {
	build_packages deb
	dpkg-deb -x "$BUILD"/deb/python3-miopen-cache_*.deb deb
	capture -0 env PYTHONPATH=deb/usr/lib/python3/dist-packages /usr/bin/python3 -c '
from importlib.metadata import distribution
found = distribution("miopen-cache")
print(found.version, *(point.load().__file__ for point in found.entry_points.select(group="pytest11")))'
	assert_equal "$output" "$(product_version) $PWD/deb/usr/lib/python3/dist-packages/miopen_cache/pytest_plugin.py"
}

@test "the rpms have the right files and dependencies, and no scripts" {
	local release libdir
	release=$(installed_release) libdir=$(rpm --eval '%{_libdir}')
	build_packages rpm

	capture -0 rpm_query spank-miopen --list
	assert_lines 3 "^($libdir/slurm/spank_miopen.so|/usr/share/(spank-miopen/plugstack.conf|man/man8/spank-miopen.8.*))$"
	assert_lines 0 '^/etc'
	capture -0 rpm_query spank-miopen --requires
	assert_lines 1 "^slurm >= $release$"
	assert_lines 1 "^slurm < $(printf %s.%02d "${release%.*}" $((10#${release#*.} + 1)))$"
	assert_lines 1 "^miopen-cache.* = $(rpm_query miopen-cache --qf '%{VERSION}-%{RELEASE}')$"
	assert_equal "$(rpm_query spank-miopen --qf '%{RELEASE}')" "1.slurm$release"

	capture -0 rpm_query miopen-cache --list
	assert_lines 4 '^/usr/(bin|share/(bash-completion/completions|man/man[15]))/miopen-cache'
	assert_equal "$(rpm_query miopen-cache --qf '[%{FILEFLAGS:fflags} %{FILENAMES}\n]' | grep ' /etc')" \
		"cn /etc/miopen-cache.conf"
	capture -0 rpm_query miopen-cache --requires
	assert_output libsqlite3.so
	refute_output slurm
	assert_equal "$(rpm_query miopen-cache --scripts --triggers)$(rpm_query spank-miopen --scripts --triggers)" ""

	rpm2archive - <"$(echo "$BUILD"/rpm/miopen-cache-[0-9]*.rpm)" | tar -xz
	capture -0 as_user alice usr/bin/miopen-cache run -- convs 0 1
	assert_output "to $STORE"
}

@test "the spec asks each distribution for its own packages, and for no Slurm without the plugin" {
	local query=(rpmspec -q --define 'slurm_release 24.11' --buildrequires "$BUILD/rpm/spank-miopen.spec")
	build_packages rpm

	capture -0 "${query[@]}" --define 'rhel 8'
	assert_lines 3 '^(bzip2|sqlite|slurm)-devel'
	capture -0 "${query[@]}" --define 'suse_version 1500'
	assert_lines 3 '^(libbz2|sqlite3|slurm)-devel'
	assert_lines 0 '^(bzip2|sqlite)-devel'
	capture -0 "${query[@]}" --without plugin
	refute_output slurm
}

@test "the man pages are clean under man and mandoc" {
	local page
	for page in "$STAGE"/opt/mc/share/man/man?/*; do
		assert_equal "$(LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings=w -l "$page" 2>&1 >/dev/null)" ""
		assert mandoc -Tlint -Wwarning "$page"
	done
}

@test "bash completes every command, and every flag of each" {
	local command
	assert_equal "$(completions '')" "$({ known_commands && printf '%s\n' --help --version; } | sort | paste -sd ' ')"
	assert_equal "$(completions ex)" "exec export"
	for command in $(known_commands); do
		assert_equal "$(completions "$command" --)" "$({ known_flags "$command" && echo --help; } | sort -u | paste -sd ' ')"
	done
	assert_equal "$(completions verify --repa)" --repair
	assert_equal "$(completions nonsense --)" ""
}

@test "bash completes modes, report levels, paths and the program to run" {
	mkdir a-directory
	touch a-file
	assert_equal "$(completions run --mode '')" "isolate off persist readonly strict"
	assert_equal "$(completions run --mode = re)" readonly
	assert_equal "$(completions run --mode off --report '')" "quiet summary verbose"
	assert_equal "$(completions forget --kind '')" "find kernel perf"
	assert_equal "$(completions run --sysdb a-)" a-directory
	assert_equal "$(completions run --library a-)" "a-directory a-file"
	assert_equal "$(completions import a-)" "a-directory a-file"
	assert_equal "$(completions export a-)" a-directory
	assert_equal "$(completions status --name a-)" ""
	assert_equal "$(completions run --mode = off -- sha256s)" sha256sum
}
