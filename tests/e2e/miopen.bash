# shellcheck shell=bash
# Facts about the MIOpen builds. Debian's versions move, so tests ask here and spell none out.

# library_of TREE|STANDIN: the path of its libMIOpen in the cluster, as in `library_of $NEW` or `library_of standin`.
library_of() {
	case $1 in
	standin*) echo "/usr/local/lib/$1/libMIOpen.so.1" ;;
	*) realpath -e "$1/usr/lib/x86_64-linux-gnu/libMIOpen.so.1" ;;
	esac
}

library_file() {
	library_of "$1" | sed "s|^/usr/local/|$BUILD/tests/kit/|"
}

# build_id_of TREE|STANDIN
build_id_of() {
	readelf -n "$(library_file "$1")" | awk '/Build ID/ { print $3; found = 1 } END { exit !found }'
}

# version_of TREE|STANDIN: such as 3.4.0.
version_of() {
	find_file_of "$1" | grep -oE '[0-9]+_[0-9]+_[0-9]+' | tr _ .
}

# kernel_file, find_file_of TREE|STANDIN and perf_file_of TREE|STANDIN: the files' names for the default GPU.
kernel_file() {
	echo gfx90a6e.ukdb
}

find_file_of() {
	local suffix
	suffix=$(grep -aom1 'HIP\.[0-9]\+_[0-9]\+_[0-9]\+_[[:alnum:]-]*' "$(library_file "$1")") &&
		echo "gfx90a6e.${suffix%%$'\n'*}.ufdb.txt"
}

perf_file_of() {
	find_file_of "$1" | sed 's/ufdb/udb/'
}

# kernels_for COUNT and find_records_for COUNT: what a cold `convs FIRST COUNT` or `standin FIRST COUNT` makes.
kernels_for() {
	echo "$1"
}

find_records_for() {
	echo "$1"
}

# kernels_in UKDB: how many it holds.
kernels_in() {
	sqlite3 -readonly "file:$1?immutable=1" 'SELECT count(*) FROM kern_db'
}

# on_own_cache [NAME=VALUE]... COMMAND...: as alice and without us, with one ordinary cache in $WORK.
on_own_cache() {
	as_user alice MIOPEN_USER_DB_PATH="$WORK/db" MIOPEN_CUSTOM_CACHE_DIR="$WORK/cache" "$@"
}
