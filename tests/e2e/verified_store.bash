# shellcheck shell=bash disable=SC2154
# A file that loads this has its store verified after each test.

teardown() {
	end_test && { [[ ! -e $STORE ]] || store_is_sound alice "$STORE"; }
}
