# shellcheck shell=sh
# For the baselines: points MIOpen at a new node-local directory, $cache, which goes when the script ends.
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
export MIOPEN_USER_DB_PATH="$cache" MIOPEN_CUSTOM_CACHE_DIR="$cache"

# copy_cache FROM TO
copy_cache() {
	set -- "$2" "$1"/*.ukdb "$1"/*.ufdb.txt
	[ ! -e "$2" ] || cp -t "$@"
}
