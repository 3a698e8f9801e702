# shellcheck shell=bash disable=SC2154
# The Python package, and a Python that can load the real MIOpen. Call need_python in setup_file, after start_cluster.

PYTHON_SITE=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

# need_python: installs the package with pip, the module `convs` and the program `python-with-miopen` in the cluster.
need_python() {
	[[ -z ${SLURM_ROOT-} ]] || return 0
	local staged=$BATS_FILE_TMPDIR/python-local source=$REPO/tests/testbed/miopen suite
	local site=$staged/${PYTHON_SITE#/usr/local/}

	# pip builds in the source directory.
	cp -r "$REPO/python" "$BATS_FILE_TMPDIR/package"
	/usr/bin/python3 -m pip install --quiet --no-index --no-build-isolation --no-cache-dir --root-user-action ignore \
		--target "$site" "$BATS_FILE_TMPDIR/package"
	cp "$REPO/tests/e2e/python/convs.py" "$site"

	install -D "$REPO/tests/e2e/python/python-with-miopen" "$staged/bin/python-with-miopen"
	ln -s convs "$staged/bin/convs-python"
	for suite in "$(<"$OLD/.suite")" "$(<"$NEW/.suite")"; do
		mkdir -p "$staged/lib/convs/$suite"
		ln -s /usr/bin/python3 "$staged/lib/convs/$suite/convs-python"
	done
	"${CC:-cc}" -shared -fPIC -Dmain=convs_main -D__HIP_PLATFORM_AMD__ -idirafter "$OLD/usr/include" \
		-o "$staged/lib/convs/convs.so" "$source"/{convs,count,late}.c -ldl

	chmod -R a+rX "$staged"
	cp -r "$staged/." "$MC_DIR/local"
	cp -r "$staged/." "$BATS_FILE_TMPDIR/local"
}
